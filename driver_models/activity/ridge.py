"""A linear head by ridge regression, which has no epochs or learning rate to choose."""

from collections.abc import Sequence

import numpy as np

from foreglance_export.runner import Floats

_MOST_STEPS, _SOLVED = 300, 1e-6


def fit_head(
    features: Sequence[Floats], shares: Sequence[float], targets: Floats, penalty: float
) -> tuple[list[Floats], Floats]:
    """For each of `features` (images × cells × channels), cells × channels × classes; and a bias.

    `targets` are images × classes. The `penalty` is beside features whose mean squared length is
    1. It changes `features`, as a copy would double the memory.
    """
    shares = shares[: len(features)]
    means = [each.mean(axis=0) for each in features]
    whiteners = []
    for each, mean, share in zip(features, means, shares, strict=True):
        each -= mean
        whiteners.append(_whitener(each, share / sum(shares)))
        for image in each:
            image[:] = image @ whiteners[-1]
    rows = [each.reshape(len(each), -1) for each in features]
    duals = _solve(rows, targets - targets.mean(axis=0), penalty)
    heads = [
        whitener @ (flat.T @ duals).reshape(*mean.shape, -1)
        for whitener, flat, mean in zip(whiteners, rows, means, strict=True)
    ]
    at_mean = sum(
        np.einsum("pc,pck->k", mean, head) for mean, head in zip(means, heads, strict=True)
    )
    return heads, targets.mean(axis=0) - at_mean


def _whitener(centred: Floats, share: float) -> Floats:
    """Damps the channels' strongest directions, which are mostly clothes, skin and light."""
    cells = centred.reshape(-1, centred.shape[-1])
    variances, directions = np.linalg.eigh(cells.T @ cells / len(cells))
    damped = variances + variances.mean() + 1e-12
    squared_length = centred.shape[1] * (variances / damped).sum() + 1e-12
    return np.asarray(directions * np.sqrt(share / damped / squared_length), np.float32)


def _solve(rows: Sequence[Floats], targets: Floats, penalty: float) -> Floats:
    """(X Xᵀ + penalty) a = targets, by conjugate gradients: time and memory stay linear in X."""
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    error = first = (residual**2).sum(axis=0)
    for _ in range(_MOST_STEPS):
        if (error <= _SOLVED * first).all():
            break
        moved = penalty * direction + sum(each @ (direction.T @ each).T for each in rows)
        step = error / np.maximum((direction * moved).sum(axis=0), 1e-30)
        solution += step * direction
        residual -= step * moved
        error, before = (residual**2).sum(axis=0), error
        direction = residual + error / np.maximum(before, 1e-30) * direction
    return solution
