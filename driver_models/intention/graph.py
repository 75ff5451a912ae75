"""Writes the deployed MTSCT as an ONNX graph, from plain weights, so that it needs no torch.

It follows `mtsct.py` and `packaging.Deployed`, and `to_bundle` checks it against them.
"""

import numpy as np

from driver_models.features.names import (
    CLASSES,
    FEATURES,
    MIRROR,
    MIRRORED_CLASSES,
    WINDOW_SECONDS,
    WINDOW_TICKS,
)
from driver_models.features.observations import Floats
from driver_models.intention.architecture import (
    CONTEXT_TOKENS,
    PAPER_INPUTS,
    SPEED,
    SPEED_CHANGE_GAIN,
    SPEED_KNOWN,
    Architecture,
)
from driver_models.layers import Layers
from driver_models.weights import Weights

_MASKED = -1e4  # finite in FP16


def write_graph(architecture: Architecture, weights: Weights) -> bytes:
    node, window = Layers(weights), "window"
    if architecture.symmetric:
        window = node("Concat", window, node("MatMul", window, MIRROR), axis=0)
    embed = _separable_embedding if architecture.temporal_maps else _strided_embedding
    tokens = _last_second(node, embed(node, window, architecture), architecture)
    hidden = node("Relu", node.linear(tokens, "feed_forward.0"))
    tokens = node("Add", tokens, node.linear(hidden, "feed_forward.2"))
    second = node("ReduceMean", node.layer_norm(tokens, "output_norm"), axes=[1], keepdims=0)
    logits = node.linear(second, "head")
    if architecture.symmetric:
        count = len(CLASSES)
        pairs = np.array([range(count), [count + each for each in MIRRORED_CLASSES]])
        both = node("Gather", node.reshape(logits, -1), pairs)
        logits = node("ReduceMean", both, axes=[0])
    sharpened = node("Div", logits, np.array(architecture.temperature))
    node("Softmax", sharpened, name="probabilities", axis=1)
    inputs = {"window": (1, WINDOW_TICKS, len(FEATURES))}
    return node.finish(inputs, {"probabilities": (1, len(CLASSES))})


def _strided_embedding(node: Layers, window: str, architecture: Architecture) -> str:
    count = WINDOW_TICKS // architecture.ticks_per_token
    patches = node.reshape(node("Mul", window, node.weights["input_gain"]), 0, count, -1)
    tokens = node.linear(patches, "embedding.ticks")
    if architecture.speed_change:
        change = _speed_change(node, window, architecture)
        tokens = node("Add", tokens, node.linear(change, "embedding.speed_change"))
    tokens = node.gelu(tokens)
    padded = node("Pad", tokens, np.array([0, CONTEXT_TOKENS - 1, 0, 0, 0, 0]))
    recent = node("Gather", padded, np.arange(count)[:, None] + np.arange(CONTEXT_TOKENS), axis=1)
    seen = node.reshape(recent, 0, count, -1)
    if architecture.peaks:
        seen = node("Concat", seen, _running_maximum(node, tokens, count), axis=2)
    return node.gelu(node.linear(seen, "embedding.context"))


def _running_maximum(node: Layers, tokens: str, count: int) -> str:
    """ONNX has no such operator. Each step doubles how far back the maximum reaches."""
    for step in range((count - 1).bit_length()):
        earlier = node("Gather", tokens, (np.arange(count) - 2**step).clip(0), axis=1)
        tokens = node("Max", tokens, earlier)
    return tokens


def _speed_change(node: Layers, window: str, architecture: Architecture) -> str:
    flat = node.reshape(window, 0, -1)
    speeds, known = (
        [
            node("Gather", flat, ticks * len(FEATURES) + column, axis=1)
            for ticks in architecture.speed_ticks()
        ]
        for column in (SPEED, SPEED_KNOWN)
    )
    change = node("Mul", node("Sub", *speeds), node("Mul", *known))
    return node("Mul", change, SPEED_CHANGE_GAIN * node.weights["input_gain"][SPEED])


def _separable_embedding(node: Layers, window: str, architecture: Architecture) -> str:
    inputs = node("Mul", window, node.weights["input_gain"])
    variables = node(
        "Gather", node("Transpose", inputs, perm=[0, 2, 1]), np.array([PAPER_INPUTS]), axis=1
    )
    maps = node.convolution(variables, "embedding.layers.1", pads=[0, 7, 0, 0])
    maps = node.gelu(node.batch_norm(maps, "embedding.layers.2"))
    maps = node.convolution(maps, "embedding.layers.4")
    maps = node.gelu(node.batch_norm(maps, "embedding.layers.5"))
    return node("Transpose", node.reshape(maps, 0, architecture.width, -1), perm=[0, 2, 1])


def _last_second(node: Layers, tokens: str, architecture: Architecture) -> str:
    """The attention block, for the only tokens whose answer a vehicle uses."""
    positions, heads = architecture.positions(), architecture.heads
    count, width = positions.shape
    last = np.arange(count - count // WINDOW_SECONDS, count)
    placed = node("Add", tokens, positions)
    for_query, for_key, for_value = np.split(node.weights["attention.project.weight"], 3)

    def project(source: str, matrix: Floats, order: list[int]) -> str:
        split = node.reshape(node("MatMul", source, matrix.T), 0, 0, heads, -1)
        return node("Transpose", split, perm=order)

    scale = (width // heads) ** -0.5
    query = project(node("Gather", placed, last, axis=1), for_query * scale, [0, 2, 1, 3])
    key, value = project(placed, for_key, [0, 2, 3, 1]), project(placed, for_value, [0, 2, 1, 3])
    distances = last[:, None] - np.arange(count)
    scores = node("Add", node("MatMul", query, key), np.where(distances < 0, _MASKED, 0.0))
    bias = node.weights["attention.relative_bias"][:, distances.clip(0)] * (distances >= 0)
    mixed = node("MatMul", node("Add", node("Softmax", scores, axis=3), bias), value)
    joined = node.reshape(node("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, width)
    attended = node.layer_norm(joined, "attention.norm")
    return node.layer_norm(
        node("Add", node("Gather", tokens, last, axis=1), attended), "attention_norm"
    )
