"""Muon (Jordan and others, 2024): momentum whose step is made orthogonal, for weight matrices.

PyTorch has its own only from 2.9, which is later than Jetson's builds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.9, 0.1
_QUINTIC = 3.4445, -4.775, 2.0315


class Muon:
    def __init__(self, matrices: Sequence[Tensor]) -> None:
        self._averages = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Uses each matrix's gradient, and clears it."""
        for matrix, average in self._averages.items():
            assert matrix.grad is not None
            average.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = orthogonalised(matrix.grad.lerp(average, MOMENTUM))
            matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(direction, alpha=rate)
            matrix.grad = None


def orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
