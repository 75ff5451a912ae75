"""The server's step (equation 3), bounded so that no one vehicle can outweigh the others."""

from collections.abc import Iterable, Sequence
from math import isfinite, sqrt
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from driver_models.weights import Weights, decode_weights

__all__ = ["average", "bounded", "decode_weights", "step_length"]


def step_length(content: bytes, base: Weights) -> float:
    """How far an update lies from `base`. Raises ValueError, with the reason, if it is unusable."""
    try:
        update = decode_weights(content)
    except Exception as error:  # safetensors has its own errors, and passes on others
        raise ValueError("unreadable weights") from error
    if _layout(update) != _layout(base):
        raise ValueError("weights of the wrong shape")
    start = _vector(base)
    length = _norm(_vector(update) - start)  # in doubles, where no finite float overflows
    if not isfinite(length):
        raise ValueError("weights that are not finite")
    if length > _norm(start):
        raise ValueError("a step longer than the model itself")
    return length


def bounded(values: Sequence[float], most: float = 1.0) -> list[float]:
    """Holds each to `most` times the median, even an honest vehicle's: nothing tells them apart."""
    limit = most * median_low(values)
    return [min(value, limit) for value in values]


def average(
    base: Weights, updates: Iterable[Weights], samples: Sequence[int], lengths: Sequence[float]
) -> Weights:
    """Holds one update at a time."""
    shares = np.array(bounded(samples), float)
    shares *= 1 / shares.sum() * np.divide(bounded(lengths), np.maximum(lengths, 1e-12))
    total = _vector(base) * (1 - shares.sum())
    for update, share in zip(updates, shares.tolist(), strict=True):
        total += share * _vector(update)
    names = sorted(base)
    parts = np.split(total.astype(np.float32), np.cumsum([base[name].size for name in names])[:-1])
    return {name: part.reshape(base[name].shape) for name, part in zip(names, parts, strict=True)}


def _vector(weights: Weights) -> NDArray[np.float64]:
    return np.concatenate([weights[name].ravel() for name in sorted(weights)]).astype(np.float64)


def _norm(vector: NDArray[np.float64]) -> float:
    return sqrt(np.einsum("i,i", vector, vector))  # `dot` would wake BLAS's threads


def _layout(weights: Weights) -> dict[str, object]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in weights.items()}
