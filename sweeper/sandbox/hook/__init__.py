"""This folder is on the import path of every Python that a run starts, so it holds nothing else."""
