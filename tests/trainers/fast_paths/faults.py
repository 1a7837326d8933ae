"""The check's child process asks for its data first, which is when these faults are put in."""

import os

import torch

from tests.trainers.tape import Tape
from trainers.data.batches import random_data
from trainers.engine import cuda_graph, layouts, stack

CONVOLVE, TAKE_GRADIENTS = layouts.BatchFirst.convolve, stack.Stack.take_gradients


def sound(device):
    cuda_graph.Graph = lambda generators: Tape()
    return random_data(3, 8, 400, device)


def faulty(device):
    """A graph replays nothing, fusing crosses the runs, and bf16 gives NaN or, fused, crashes."""

    class Stale(Tape):
        def replay(self):
            return self.terms

    def convolve(self, layer, maps, weight, bias):
        return CONVOLVE(self, layer, maps, weight.flip(0), bias)

    def take_gradients(self, gradients):
        TAKE_GRADIENTS(self, gradients)
        if self.dtype == torch.bfloat16:
            self.gradients[:, 0] = torch.nan

    data = sound(device)
    cuda_graph.Graph = lambda generators: Stale()
    layouts.BatchFirst.convolve, stack.Stack.take_gradients = convolve, take_gradients
    layouts.BatchLast.convolve = lambda *_, **__: os._exit(1)
    return data
