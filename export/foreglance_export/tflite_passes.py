"""Rewrites of a TFLite network that keep its answers and shorten its run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreglance_export.tflite_reader import Network, Operator

CHANNEL_BLOCK = 16  # of ONNX Runtime's layout with AVX-512; other processors' blocks divide it
_LAYERS = "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "PRELU", "RELU", "ADD", "PAD"


def prune(network: Network, outputs: Sequence[str]) -> Network:
    """Keeps what the named outputs need."""
    kept = {name: network.outputs[name] for name in outputs}
    needed = set(kept.values())
    for operator in reversed(network.operators):
        if operator.output in needed:
            needed.update(operator.inputs)
    operators = [each for each in network.operators if each.output in needed]
    return replace(network, operators=operators, outputs=kept)


def fill_channel_blocks(network: Network) -> Network:
    """Adds zero channels up to a whole block, which makes most padding of channels needless."""
    shapes, constants = list(network.shapes), dict(network.constants)
    read_by_layers = {i for each in network.operators if each.kind in _LAYERS for i in each.inputs}
    for operator in network.operators:
        if operator.kind not in _LAYERS:
            continue
        *size, width = shapes[operator.output]
        if operator.output in read_by_layers:
            width += -width % CHANNEL_BLOCK
            shapes[operator.output] = (*size, width)
        if operator.kind.endswith("CONV_2D"):
            source, kernel, bias = operator.inputs
            count = width if operator.kind == "CONV_2D" else 1
            wide = count, *constants[kernel].shape[1:3], shapes[source][3]
            constants[kernel] = _zero_padded(constants[kernel], wide)
            constants[bias] = _zero_padded(constants[bias], (width,))
    return replace(network, shapes=shapes, constants=constants)


def _zero_padded(array: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    return np.pad(array, [(0, new - old) for old, new in zip(array.shape, shape, strict=True)])


def merge_branches(network: Network) -> Network:
    """Runs the branches that refine eyes, irises and lips as one branch of grouped layers.

    They have the same layers, and on maps so small, starting a layer costs more than its sums.
    """
    shapes, constants = list(network.shapes), dict(network.constants)
    producers = {each.output: each for each in network.operators}
    merged: list[Operator] = []

    def add(kind: str, inputs: list[int], options: Any, like: int, groups: int) -> int:
        *size, width = shapes[like]
        shapes.append((*size, width * groups))
        merged.append(Operator(kind, inputs, len(shapes) - 1, options, groups))
        return len(shapes) - 1

    @cache
    def side_by_side(*tensors: int) -> int:
        """A new tensor with the channels of all these."""
        first, distinct = tensors[0], list(dict.fromkeys(tensors))
        if first in constants:
            are_filters = constants[first].ndim == 4 and len(constants[first]) > 1
            joined = np.concatenate([constants[each] for each in tensors], 0 if are_filters else -1)
            constants[len(shapes)] = joined
            shapes.append(joined.shape)
            return len(shapes) - 1
        if len(distinct) == 1:
            return first  # the feature map, from which every branch is cropped
        if len(distinct) < len(tensors):  # an eye's branch forks into lids and iris
            groups = [distinct.index(each) for each in tensors]
            return add("TAKE_GROUPS", [side_by_side(*distinct)], groups, first, len(tensors))
        layers = [producers[each] for each in tensors]
        kind, options = layers[0].kind, layers[0].options
        if kind == "Landmarks2TransformMatrix":  # each reads its own copy of the same landmarks
            crops = add(kind, layers[0].inputs, [each.options for each in layers], first, 1)
            merged.extend(Operator("TAKE_CROP", [crops], each, k) for k, each in enumerate(tensors))
            return crops
        by_position = zip(*(each.inputs for each in layers), strict=True)
        return add(kind, [side_by_side(*each) for each in by_position], options, first, len(layers))

    # A branch ends in a convolution of its own size, a reshape, and the way back from its crop.
    last_steps = [each for each in network.operators if each.kind == "TransformLandmarks"]
    ends = [producers[producers[each.inputs[0]].inputs[0]].inputs[0] for each in last_steps]
    if not ends:
        return network
    whole = side_by_side(*ends)
    merged.extend(Operator("TAKE_GROUPS", [whole], end, [k]) for k, end in enumerate(ends))
    replaced = {each.output for each in merged}
    operators = [each for each in network.operators if each.output not in replaced]
    first_reader = next(at for at, each in enumerate(operators) if each.inputs[0] in ends)
    operators[first_reader:first_reader] = merged
    network = replace(network, operators=operators, shapes=shapes, constants=constants)
    return prune(network, list(network.outputs))
