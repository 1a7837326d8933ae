"""This package finds the user's function or script, starts it, and reads its metrics."""
