"""Frozen pretrained backbones under a linear head, written as one eight-bit ONNX graph.

The head has weights of its own for each cell of a coarse grid: a camera is fixed in its car, so
where a hand is says as much as what it holds. DINOv2 knows posture, and SigLIP knows objects.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from safetensors import safe_open

from driver_models.activity.ridge import fit_head
from driver_models.datasets.images import FROZEN_SIZE, ImageSet, Indices, Pixels
from driver_models.pretrained import DINOV2, WEIGHTS, Pretrained
from driver_models.weights import Weights
from foreglance_export import dinov2, siglip
from foreglance_export.runner import Floats, OnnxRunner
from foreglance_export.transformer import TransformerBuilder

_INPUT = {"picture": (1, 3, *FROZEN_SIZE[::-1])}
_OFFLINE = "Without a network, give --network resnet-8, or copy Hugging Face's cache here"
_SHARES = (1.0, 0.5)  # of the head's attention, for the first backbone and the second
_PENALTY, _TOP_LOGIT = 0.5, 10.0


def head_for(
    features: Sequence[Floats], labels: Indices, classes: int
) -> tuple[list[Floats], Floats]:
    targets = _TOP_LOGIT * np.eye(classes, dtype=np.float32)[labels]
    return fit_head(features, _SHARES, targets, _PENALTY)


class FrozenNetwork:
    def __init__(self, backbones: Sequence[Pretrained]) -> None:
        self._build = TransformerBuilder("int8")
        self._grids = dict(map(self._add, backbones))  # each one's rows, columns and channels

    def fit(
        self, images: ImageSet, threads: int, advance: Callable[[float], None]
    ) -> tuple[Weights, bytes]:
        """The head's weights, and the whole graph. It learns from the graph that will run."""
        features = self.features(images.pixels, threads, advance)
        heads, bias = head_for(features, images.labels, len(images.classes))
        weights = {f"head.{index}": head for index, head in enumerate(heads)} | {"bias": bias}
        return weights, self._with_head(heads, bias)

    def features(
        self, pixels: Pixels, threads: int, advance: Callable[[float], None]
    ) -> list[Floats]:
        """For each backbone, images × cells × channels."""
        shapes = {
            name: (rows * columns, width) for name, (rows, columns, width) in self._grids.items()
        }
        run = OnnxRunner(self._build.finish(_INPUT, shapes))
        features = [np.empty((len(pixels), *shape), np.float32) for shape in shapes.values()]

        def embed(index: int) -> int:
            picture = np.ascontiguousarray(pixels[index].transpose(2, 0, 1)[None], np.float32)
            for kept, cells in zip(features, run(picture), strict=True):
                kept[index] = cells
            return index

        pool = ThreadPoolExecutor(threads)
        try:
            for index in pool.map(embed, range(len(pixels))):
                advance(index + 1)
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the rest
        return features

    def _add(self, model: Pretrained) -> tuple[str, tuple[int, int, int]]:
        build = self._build
        with safe_open(model.fetch(WEIGHTS, _OFFLINE), "numpy") as file:
            if model is DINOV2:
                tokens, shape = dinov2.patch_tokens(
                    build, "picture", FROZEN_SIZE, file.get_tensor, model.layers
                )
                return self._pooled(tokens, shape, size=4, step=3, padding=1)
            sizes = np.array([1, 3, siglip.SIDE, siglip.SIDE])
            square = build("Resize", "picture", "", "", sizes, mode="linear")
            scaled = build("Sub", build("Div", square, np.array(127.5)), np.array(1.0))
            tokens, shape = siglip.patch_tokens(build, scaled, file.get_tensor, model.layers)
            return self._pooled(tokens, shape, size=6, step=4, padding=0)

    def _pooled(
        self, tokens: str, shape: tuple[int, int, int], size: int, step: int, padding: int
    ) -> tuple[str, tuple[int, int, int]]:
        """Cells overlap, so that a driver who sits a little further back looks much the same."""
        build, width = self._build, shape[2]
        maps = build.reshape(build("Transpose", tokens), 1, width, *shape[:2])
        pooled = build(
            "AveragePool", maps, kernel_shape=[size] * 2, strides=[step] * 2, pads=[padding] * 4
        )
        cells = build.reshape(pooled, width, -1)
        rows, columns = ((side + 2 * padding - size) // step + 1 for side in shape[:2])
        return build("Transpose", cells), (rows, columns, width)

    def _with_head(self, heads: Sequence[Floats], bias: Floats) -> bytes:
        """The first backbone's cells make the class maps, and the others lift them evenly."""
        build, (rows, columns, _) = self._build, next(iter(self._grids.values()))
        first, *others = (
            build.reshape(build("MatMul", build.reshape(cells, 0, 1, -1), head), 0, -1)
            for cells, head in zip(self._grids, heads, strict=True)
        )
        maps = build("Add", build("Mul", first, np.array(float(rows * columns))), bias)
        for votes in others:
            maps = build("Add", maps, build("ReduceSum", votes, np.array([0])))
        shape = (1, len(bias), rows, columns)
        build("Reshape", build("Transpose", maps), np.array(shape), name="class_maps")
        return build.finish(_INPUT, {"class_maps": shape})
