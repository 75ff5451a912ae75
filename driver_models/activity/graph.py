"""Writes the ResNets and the student as ONNX graphs, from plain weights, so they need no torch.

The ResNets follow `network.py`, and `to_bundle` checks them against that.
"""

import numpy as np

from driver_models.activity import mobilenet
from driver_models.activity.architecture import (
    CUT_SHAPE,
    CUT_TOP,
    STUDENT_CUT_SHAPE,
    ActivityArchitecture,
)
from driver_models.datasets.images import VEHICLE_SIZE
from driver_models.layers import Layers
from driver_models.weights import Weights

_INPUT = {"picture": (1, 3, *VEHICLE_SIZE[::-1])}
_TRUNK_REACH = 8.0  # nearly all of the trunk's output lies within this of 0


def write_graph(architecture: ActivityArchitecture, weights: Weights) -> bytes:
    node = Layers(weights)
    if architecture.trunk:
        _student(node)
    else:
        _resnet(node, architecture)
    return node.finish(_INPUT, {"class_maps": (1, len(architecture.classes), *CUT_SHAPE[:2])})


def write_student_cut(weights: Weights) -> bytes:
    node = Layers(weights)
    return node.finish(_INPUT, {_student_cut(node): (1, *STUDENT_CUT_SHAPE)})


def _student_cut(node: Layers) -> str:
    """The picture is doubled first, as the trunk was trained on far larger ones."""
    doubled = node("Resize", "picture", "", np.array([1.0, 1, 2, 2]), mode="linear")
    maps = node("Add", mobilenet.trunk(node, doubled), np.array(_TRUNK_REACH))
    maps = node("Mul", maps, np.array(CUT_TOP / (2 * _TRUNK_REACH)))
    maps = node("Clip", maps, np.array(0.0), np.array(CUT_TOP))
    return node("Transpose", maps, perm=(0, 2, 3, 1))


def _student(node: Layers) -> None:
    """Each cell has weights of its own. A map's mean is the sum of its cells' votes."""
    rows, columns, channels = STUDENT_CUT_SHAPE
    cells, head = rows * columns, node.weights["head.weight"]
    # Votes are counted from the middle of the cut's range, or a map would mostly show that.
    middle = np.array(CUT_TOP / 2)
    centred = node.reshape(node("Sub", _student_cut(node), middle), cells, 1, channels)
    bias = node.weights["head.bias"] + middle * head.sum(axis=(0, 1))
    votes = node("Add", node("MatMul", centred, cells * head), bias)
    maps = node("Transpose", votes, perm=(1, 2, 0))
    node("Reshape", maps, np.array([1, len(bias), rows, columns]), name="class_maps")


def _resnet(node: Layers, architecture: ActivityArchitecture) -> None:
    stem = _convolution(node, _local_contrast(node, "picture"), "extractor", 1, stride=2)
    maps, index = _blocks(node, node("Relu", stem), "extractor", 4, stride=2)
    maps = _convolution(node, maps, "extractor", index)
    maps, head = node("Clip", maps, np.array(0.0), np.array(CUT_TOP)), "head"
    if architecture.server:
        maps, index = _blocks(node, maps, "server", 0, stride=1)
        head = f"server.{index}"
    node.convolution(maps, head, name="class_maps")


def _convolution(node: Layers, maps: str, parent: str, index: int = 0, stride: int = 1) -> str:
    """With the batch norm that follows it in its parent."""
    layer = f"{parent}.{index}"
    padding = node.weights[f"{layer}.weight"].shape[-1] // 2
    maps = node.convolution(maps, layer, strides=[stride] * 2, pads=[padding] * 4)
    return node.batch_norm(maps, f"{parent}.{index + 1}")


def _blocks(node: Layers, maps: str, parent: str, index: int, stride: int) -> tuple[str, int]:
    """The run of residual blocks from `index`, and the index of the layer after them."""
    while f"{parent}.{index}.first.0.weight" in node.weights:
        block, shortcut, step = f"{parent}.{index}", maps, 1
        if f"{block}.shortcut.0.weight" in node.weights:  # the first block of a stage
            shortcut, step = _convolution(node, maps, f"{block}.shortcut", stride=stride), stride
        hidden = node("Relu", _convolution(node, maps, f"{block}.first", stride=step))
        maps = node("Relu", node("Add", _convolution(node, hidden, f"{block}.second"), shortcut))
        index += 1
    return maps, index


def _local_contrast(node: Layers, picture: str) -> str:
    light = node("Log", node("Add", picture, np.array(10.0)))
    detail = node("Sub", light, _surroundings(node, light))
    spread = node("Sqrt", _surroundings(node, node("Mul", detail, detail)))
    return node("Div", detail, node("Add", spread, np.array(0.1)))


def _surroundings(node: Layers, maps: str) -> str:
    coarse = node("AveragePool", maps, kernel_shape=[4, 4], strides=[4, 4])
    grey = node("ReduceMean", coarse, axes=[1])
    smooth = node("AveragePool", grey, kernel_shape=[3, 3], pads=[1] * 4)
    return node("Resize", smooth, "", np.array([1.0, 1, 4, 4]), mode="linear")
