"""Converts MediaPipe's TFLite networks to ONNX, in the form that runs fastest.

ONNX Runtime keeps tensors in a blocked layout only across convolutions, pooling, ReLU and
addition. Any other operator costs two layout changes, so PReLU and padding are rewritten.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from foreglance_export import mediapipe_ops
from foreglance_export.graph_builder import GraphBuilder
from foreglance_export.tflite_passes import fill_channel_blocks, merge_branches, prune
from foreglance_export.tflite_reader import Network, Operator, read_tflite


def convert_tflite(content: bytes, outputs: Sequence[str]) -> bytes:
    """The part of the network that the named outputs need. It takes `image` as NCHW float32."""
    network = prune(read_tflite(content), outputs)
    return _Converter(merge_branches(fill_channel_blocks(network))).convert()


class _Converter:
    """Has a method for each kind of operator, which returns the name of its result."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.node = GraphBuilder()
        self.names = {network.input: "image"}
        # Some tensors are held with channels negated; see `prelu`. Convolutions undo it for free.
        self.signs = [np.ones(shape[-1:]) for shape in network.shapes]
        self.added_to: dict[int, int] = {}
        for operator in network.operators:
            if operator.kind == "ADD":
                self.added_to |= zip(operator.inputs, reversed(operator.inputs), strict=True)
        self.true_valued = {
            operator.inputs[0]
            for operator in network.operators
            if operator.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "ADD")
        }

    def convert(self) -> bytes:
        network = self.network
        for operator in network.operators:
            if getattr(operator.options, "FusedActivationFunction", int)():
                raise NotImplementedError(f"{operator.kind} with a fused activation")
            translate = getattr(self, operator.kind.lower())
            self.names[operator.output] = translate(operator, self.names[operator.inputs[0]])
        for name, index in network.outputs.items():
            self.node("Identity", self.channels_last(index), name=name)
        batch, height, width, channels = network.shapes[network.input]
        shapes = {name: network.shapes[index] for name, index in network.outputs.items()}
        return self.node.finish({"image": (batch, channels, height, width)}, shapes)

    def channels_last(self, index: int) -> str:
        shape = self.network.shapes[index]
        if len(shape) != 4:
            return self.names[index]
        if shape[1:3] == (1, 1):
            return self.node("Reshape", self.names[index], np.array(shape))
        return self.node("Transpose", self.names[index], perm=[0, 2, 3, 1])

    def window(self, operator: Operator, kernel: Sequence[int]) -> dict[str, Any]:
        strides = [operator.options.StrideH(), operator.options.StrideW()]
        pads = [0, 0, 0, 0]
        if operator.options.Padding() == tflite.Padding.SAME:
            before = np.array(self.network.shapes[operator.inputs[0]][1:3])
            after = np.array(self.network.shapes[operator.output][1:3])
            total = np.maximum((after - 1) * strides + kernel - before, 0)
            pads = np.concatenate([total // 2, total - total // 2]).tolist()
        return {"kernel_shape": list(kernel), "strides": strides, "pads": pads}

    def conv_2d(self, operator: Operator, source: str) -> str:
        kernel, bias = (self.network.constants[index] for index in operator.inputs[1:])
        window = self.window(operator, kernel.shape[1:3])
        signs = self.signs[operator.output] = self.signs[
            self.added_to.get(operator.output, operator.output)
        ]
        signs_in = self.signs[operator.inputs[0]].reshape(-1, 1, 1, 1, kernel.shape[3])
        kernel = (kernel.reshape(operator.groups, -1, *kernel.shape[1:]) * signs_in).reshape(
            kernel.shape
        )
        kernel = kernel.transpose(0, 3, 1, 2) * signs.reshape(-1, 1, 1, 1)
        return self.node("Conv", source, kernel, bias * signs, group=operator.groups, **window)

    def depthwise_conv_2d(self, operator: Operator, source: str) -> str:
        kernel, bias = (self.network.constants[index] for index in operator.inputs[1:])
        window = self.window(operator, kernel.shape[1:3])
        kernel = (kernel * self.signs[operator.inputs[0]]).transpose(3, 0, 1, 2)
        return self.node("Conv", source, kernel, bias, group=len(bias), **window)

    def max_pool_2d(self, operator: Operator, source: str) -> str:
        kernel = operator.options.FilterHeight(), operator.options.FilterWidth()
        return self.node("MaxPool", source, **self.window(operator, kernel))

    def prelu(self, operator: Operator, source: str) -> str:
        """PReLU(x) = a·x + (1 − a)·ReLU(x), each product a 1×1 depthwise convolution.

        With |1 − a| moved inside the ReLU, that fuses into two passes over memory. A channel with
        a > 1 then comes out negated, which only pooling and cropping cannot take.
        """
        slope = self.network.constants[operator.inputs[1]].ravel()
        signs_in, signs = self.signs[operator.inputs[0]], np.where(slope > 1, -1.0, 1.0)

        def scale(tensor: str, factors: NDArray[Any]) -> str:
            return self.node("Conv", tensor, factors.reshape(-1, 1, 1, 1), group=len(factors))

        positive = self.node("Relu", scale(source, abs(1 - slope) * signs_in))
        if operator.output in self.true_valued and slope.max() > 1:
            return self.node("Add", scale(positive, signs), scale(source, slope * signs_in))
        self.signs[operator.output] = signs
        return self.node("Add", scale(source, slope * signs_in * signs), positive)

    def pad(self, operator: Operator, source: str) -> str:
        """These networks pad only channels, at the end."""
        shapes, groups = self.network.shapes, operator.groups
        before, after = shapes[operator.inputs[0]][3], shapes[operator.output][3]
        if before == after:
            return source
        widen = np.tile(np.eye(after // groups, before // groups), (groups, 1))
        return self.node("Conv", source, widen[:, :, None, None], group=groups)

    def take_groups(self, operator: Operator, source: str) -> str:
        width = self.network.shapes[operator.output][3] // len(operator.options)
        channels = np.add.outer(np.multiply(operator.options, width), np.arange(width))
        return self.node("Gather", source, channels.ravel(), axis=1)

    def take_crop(self, operator: Operator, source: str) -> str:
        return self.node("Gather", source, np.array(operator.options))

    def relu(self, _: Operator, source: str) -> str:
        return self.node("Relu", source)

    def add(self, operator: Operator, source: str) -> str:
        self.signs[operator.output] = self.signs[operator.inputs[0]]
        return self.node("Add", source, self.names[operator.inputs[1]])

    def reshape(self, operator: Operator, _: str) -> str:
        shape = np.array(self.network.shapes[operator.output], np.int64)
        return self.node("Reshape", self.channels_last(operator.inputs[0]), shape)

    def concatenation(self, operator: Operator, _: str) -> str:
        sources = [self.names[index] for index in operator.inputs]
        return self.node("Concat", *sources, axis=operator.options.Axis())

    def mul(self, operator: Operator, source: str) -> str:
        factor = self.network.constants[operator.inputs[1]]
        if factor.shape == (1, 4, 4):
            factor = mediapipe_ops.as_crop(factor)
        return self.node("Mul", source, factor)

    def strided_slice(self, operator: Operator, source: str) -> str:
        if self.network.shapes[operator.output] != self.network.shapes[operator.inputs[0]]:
            raise NotImplementedError("a slice that is not the whole tensor")
        return source

    def landmarks2transformmatrix(self, operator: Operator, source: str) -> str:
        return mediapipe_ops.crops_around_landmarks(self.node, source, operator.options)

    def transformtensorbilinear(self, operator: Operator, source: str) -> str:
        shapes = (self.network.shapes[index][1:] for index in (operator.inputs[0], operator.output))
        return mediapipe_ops.sample_crops(
            self.node, source, self.names[operator.inputs[1]], *shapes
        )

    def transformlandmarks(self, operator: Operator, source: str) -> str:
        return mediapipe_ops.uncrop_landmarks(self.node, source, self.names[operator.inputs[1]])
