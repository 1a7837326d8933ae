"""This package reads YAML, keeps the line of every key, and merges layers into a valid study."""
