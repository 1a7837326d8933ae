"""The code that makes training fast: groups of runs, fused layers, optimisers and CUDA graphs."""
