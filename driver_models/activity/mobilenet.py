"""The trunk of MobileNetV3-Small (Howard and others, 2019) as ONNX nodes, from timm's weights."""

import numpy as np

from driver_models.layers import Layers

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Each stage's number of blocks, its first block's stride, and its activation.
_STAGES = (
    (1, 2, "Relu"),
    (2, 2, "Relu"),
    (3, 2, "HardSwish"),
    (2, 1, "HardSwish"),
    (3, 2, "HardSwish"),
)


def trunk(node: Layers, picture: str) -> str:
    """From RGB between 0 and 255 to 96 maps, at a 32nd of its width and height."""
    mean, spread = (255 * np.reshape(each, (3, 1, 1)) for each in (_MEAN, _SPREAD))
    maps = node("Div", node("Sub", picture, mean), spread)
    maps = node.convolution(maps, "conv_stem", strides=[2, 2], pads=[1] * 4)
    maps = node("HardSwish", node.batch_norm(maps, "bn1"))
    for stage, (blocks, stride, activation) in enumerate(_STAGES):
        maps = _block(node, maps, f"blocks.{stage}.0", stride, activation)
        for index in range(1, blocks):
            maps = node("Add", maps, _block(node, maps, f"blocks.{stage}.{index}", 1, activation))
    return maps


def _block(node: Layers, maps: str, block: str, stride: int, activation: str) -> str:
    """An inverted residual block, less its shortcut. The network's first has no expansion."""
    expands = f"{block}.conv_pwl.weight" in node.weights
    norms = (f"{block}.bn{number}" for number in (1, 2, 3))
    if expands:
        maps = node.convolution(maps, f"{block}.conv_pw")
        maps = node(activation, node.batch_norm(maps, next(norms)))
    channels, _, size, _ = node.weights[f"{block}.conv_dw.weight"].shape
    maps = node.convolution(
        maps, f"{block}.conv_dw", strides=[stride] * 2, pads=[size // 2] * 4, group=channels
    )
    maps = node(activation, node.batch_norm(maps, next(norms)))
    if f"{block}.se.conv_reduce.weight" in node.weights:
        squeezed = node.convolution(node("GlobalAveragePool", maps), f"{block}.se.conv_reduce")
        excited = node.convolution(node("Relu", squeezed), f"{block}.se.conv_expand")
        maps = node("Mul", maps, node("HardSigmoid", excited, alpha=1 / 6))
    maps = node.convolution(maps, f"{block}.conv_pwl" if expands else f"{block}.conv_pw")
    return node.batch_norm(maps, next(norms))
