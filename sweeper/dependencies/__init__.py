"""What a run depends on, and whether that is still as it was."""
