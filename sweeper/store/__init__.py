"""This package keeps records, plans and locks on disk."""
