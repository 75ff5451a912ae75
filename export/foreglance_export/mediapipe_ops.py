"""The three custom operators with which Face Mesh crops eyes and lips from its own feature map.

A crop is a 3×2 matrix that takes rows of (column, row, 1) in the crop to (x, y) in the map.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreglance_export.graph_builder import GraphBuilder


def as_crop(matrix: NDArray[Any]) -> NDArray[Any]:
    """The entries of MediaPipe's 4×4 form that a crop keeps."""
    return matrix[0, :2][:, [0, 1, 3]].T


def crops_around_landmarks(
    node: GraphBuilder, landmarks: str, options: Sequence[Mapping[str, Any]]
) -> str:
    """Landmarks2TransformMatrix for several crops: the box of some points, levelled by two."""

    def gather(indices: NDArray[Any]) -> str:
        return node("Gather", flat, 3 * indices[..., None] + np.arange(2))

    def pairs(*keys: str) -> NDArray[Any]:
        return np.array([[[each[key] for key in keys]] for each in options])

    flat = node("Reshape", landmarks, np.array([-1]))
    along = node(
        "Sub", gather(pairs("right_rotation_idx")[:, 0]), gather(pairs("left_rotation_idx")[:, 0])
    )
    along = node("Div", along, node("Add", node("ReduceL2", along, axes=[2]), np.array([1e-6])))
    and_across = np.array([[1.0, 0, 0, 1], [0, 1, -1, 0]])
    axes = node("Reshape", node("MatMul", along, and_across), np.array([-1, 2, 2]))
    most = max(len(each["subset_idxs"]) for each in options)  # a repeated point moves no box
    points = gather(np.array([np.resize(each["subset_idxs"], most) for each in options]))
    level = node("MatMul", points, node("Transpose", axes, perm=[0, 2, 1]))
    low, high = (node(kind, level, axes=[1]) for kind in ("ReduceMin", "ReduceMax"))
    scale, size = pairs("scale_x", "scale_y"), pairs("output_width", "output_height")
    per_extent = np.concatenate([np.eye(2) * scale / size, (1 - scale) / 2], axis=1)
    extent = node("Mul", node("Sub", high, low), per_extent)
    corner = node("Mul", low, np.array([[0.0], [0.0], [1.0]]))
    return node("MatMul", node("Add", extent, corner), axes)


def sample_crops(
    node: GraphBuilder, features: str, crops: str, map_shape: Sequence[int], shape: Sequence[int]
) -> str:
    """TransformTensorBilinear, with each crop's channels after the last one's. Shapes are HWC."""
    (map_height, map_width, _), (height, width, _) = map_shape, shape
    rows, columns = np.indices((height, width), float) + 0.5  # each cell is sampled at its centre
    cells = np.stack([columns, rows, np.ones_like(rows)], axis=-1).reshape(-1, 3)
    places = node("MatMul", cells, node("Mul", crops, 2 / np.array([map_width, map_height])))
    grid = node("Reshape", node("Sub", places, np.ones(1)), np.array([1, -1, height * width, 2]))
    by_crop = node(
        "Transpose", node("GridSample", features, grid, align_corners=0), perm=[0, 2, 1, 3]
    )
    return node("Reshape", by_crop, np.array([1, shape[2], height, width]))


def uncrop_landmarks(node: GraphBuilder, landmarks: str, crop: str) -> str:
    """TransformLandmarks, for (x, y) points."""
    padded = node("Add", node("MatMul", landmarks, np.eye(2, 3)), np.array([0.0, 0.0, 1.0]))
    return node("MatMul", padded, crop)
