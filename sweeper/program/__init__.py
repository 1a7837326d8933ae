"""The user's function or script: finding it, importing it, and reading its metrics."""
