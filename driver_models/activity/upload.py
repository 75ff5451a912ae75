"""What a vehicle sends in a FedGKT round: for each image, coarse features, logits and a label."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from driver_models.activity.architecture import CUT_SHAPE, CUT_TOP, STUDENT_CUT_SHAPE
from driver_models.weights import Weights

_LEVELS = 15  # four bits

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Upload:
    """The three stay in one row, so no logit can part from its sample."""

    features: NDArray[Any]  # images × rows × columns × channels
    logits: NDArray[Any]
    labels: NDArray[Any]

    def __getitem__(self, chosen: NDArray[np.int64]) -> "Upload":
        return Upload(self.features[chosen], self.logits[chosen], self.labels[chosen])

    def encode(self, paper_cut: bool = False) -> bytes:
        """The paper's cut could redraw a face, so only a simulation asks for it."""
        if paper_cut:
            floats = np.ascontiguousarray(self.features, np.float32)
            return safetensors.numpy.save(vars(self) | {"features": floats})
        if self.features.shape[1:] not in (CUT_SHAPE, STUDENT_CUT_SHAPE):
            raise ValueError("only features from the deep cut may leave a vehicle")
        levels = np.rint(self.features * (_LEVELS / CUT_TOP)).astype(np.uint8)
        pairs = levels.reshape(len(levels), prod(levels.shape[1:]) // 2, 2)
        return safetensors.numpy.save(
            {
                "features-1": pairs[..., 0] << 4 | pairs[..., 1],
                "logits": np.ascontiguousarray(self.logits, np.float16),
                "labels": self.labels.astype(np.uint8),
            }
        )

    @classmethod
    def decode(
        cls, content: bytes, images: int, classes: int, cut: Shape | None = CUT_SHAPE
    ) -> "Upload":
        """None is the paper's cut. Raises ValueError, with the reason, if it is unusable."""
        try:
            tensors = safetensors.numpy.load(content)
        except Exception as error:  # safetensors has its own errors, and passes on others
            raise ValueError("unreadable features") from error
        if cut is None:
            return cls(**tensors)
        if {name: (each.shape, each.dtype.name) for name, each in tensors.items()} != {
            "features-1": ((images, prod(cut) // 2), "uint8"),
            "logits": ((images, classes), "float16"),
            "labels": ((images,), "uint8"),
        }:
            raise ValueError("features of the wrong shape")
        packed, logits, labels = tensors["features-1"], tensors["logits"], tensors["labels"]
        if not np.isfinite(logits).all() or labels.max() >= classes:
            raise ValueError("logits or labels out of range")
        levels = np.stack([packed >> 4, packed & 15], axis=2).reshape(images, *cut)
        return cls(levels * np.float16(CUT_TOP / _LEVELS), logits, labels.astype(np.int64))


def bytes_per_image(classes: int, cut: Shape = CUT_SHAPE) -> int:
    return prod(cut) // 2 + 2 * classes + 1


def own_part(weights: Weights) -> Weights:
    """The vehicle's ResNet-8, without the server's network."""
    return {name: each for name, each in weights.items() if not name.startswith("server.")}
