"""Chooses how to train on a device, by trying bf16, CUDA graphs and fused groups on it first."""
