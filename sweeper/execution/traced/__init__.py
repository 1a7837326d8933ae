"""On the import path of the programs that a run starts, so it holds nothing else."""
