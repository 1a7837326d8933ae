"""Draws, pruning and confirmation, replayed from the records."""
