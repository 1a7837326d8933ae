"""This package gives a run a process that sees a fresh copy of the project, and traces it."""
