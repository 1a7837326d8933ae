"""Each module here carries out one command, for the command line and for the Python interface."""
