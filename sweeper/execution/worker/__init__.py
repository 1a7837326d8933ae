"""Training a job: its process, its log, its checkpoints and its record."""
