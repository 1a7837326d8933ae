"""This package trains a job, and writes its log, its checkpoints and its record."""
