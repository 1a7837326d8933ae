"""This package runs jobs on Ray Tune."""
