"""Reads a TFLite file into plain operators and arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers
from numpy.typing import NDArray

_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_OPTIONS = {number: name for name, number in vars(tflite.BuiltinOptions).items() if name[0] != "_"}


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: list[int]
    output: int
    options: Any
    groups: int = 1  # of channels, each with its own weights


@dataclass(frozen=True)
class Network:
    """Tensors go by their index in the file. Shapes are NHWC."""

    operators: list[Operator]
    constants: dict[int, NDArray[Any]]
    shapes: list[tuple[int, ...]]
    input: int
    outputs: dict[str, int]


def read_tflite(content: bytes) -> Network:
    model = tflite.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    tensors = [graph.Tensors(index) for index in range(graph.TensorsLength())]
    shapes = [tuple(map(tensor.Shape, range(tensor.ShapeLength()))) for tensor in tensors]
    constants = {}
    for index, tensor in enumerate(tensors):
        stored = model.Buffers(tensor.Buffer())
        if stored.DataLength():
            values = stored.DataAsNumpy().view(_DTYPES[tensor.Type()])
            constants[index] = values.reshape(shapes[index])

    operators = []
    for step in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(step.OpcodeIndex())
        kind = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
        if kind == "DEQUANTIZE":
            constants[step.Outputs(0)] = constants[step.Inputs(0)].astype(np.float32)
            continue
        options = None
        if step.CustomOptionsLength():
            options = flexbuffers.Loads(step.CustomOptionsAsNumpy().tobytes())
        if table := step.BuiltinOptions():
            options = getattr(tflite, _OPTIONS[step.BuiltinOptionsType()])()
            options.Init(table.Bytes, table.Pos)
        operators.append(Operator(kind, step.InputsAsNumpy().tolist(), step.Outputs(0), options))
    outputs = {tensors[index].Name().decode(): index for index in graph.OutputsAsNumpy().tolist()}
    return Network(operators, constants, shapes, graph.Inputs(0), outputs)
