"""This package records what a run depends on, and checks whether that has changed."""
