"""This package turns a study and its trainer into runs, and finds those that are missing."""
