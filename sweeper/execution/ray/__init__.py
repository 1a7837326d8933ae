"""Running jobs on Ray Tune."""
