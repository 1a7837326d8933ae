"""The losses, as plain functions that give one value a run."""
