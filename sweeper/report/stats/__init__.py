"""The statistics are functions from frames to frames. They neither read records nor write text."""
