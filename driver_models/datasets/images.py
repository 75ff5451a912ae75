"""Labelled pictures of the cabin, small enough to hold in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from driver_models.provenance import DataSource
from foreglance.errors import InputError, did_you_mean

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]
UNKNOWN = "unknown"
VEHICLE_SIZE, BACKBONE_SIZE = (80, 60), (160, 120)  # width and height
FROZEN_SIZE = (280, 210)


@dataclass(frozen=True)
class ImageSet:
    pixels: Pixels  # images × height × width × RGB
    labels: Indices  # into `classes`
    names: NDArray[np.str_]
    subjects: NDArray[np.str_]
    classes: tuple[str, ...]
    sources: tuple[DataSource, ...] = ()

    @classmethod
    def empty(cls, classes: tuple[str, ...]) -> "ImageSet":
        pixels, names = np.empty((0, *VEHICLE_SIZE[::-1], 3), np.uint8), np.empty(0, str)
        return cls(pixels, np.empty(0, np.int64), names, names, classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Indices | NDArray[np.bool_]) -> "ImageSet":
        fields = ("pixels", "labels", "names", "subjects")
        return replace(self, **{name: getattr(self, name)[chosen] for name in fields})

    def labelled_as(self, classes: Sequence[str]) -> "ImageSet":
        """The same images, numbered by a model's classes."""
        if lacking := [name for name in self.classes if name not in classes]:
            name = lacking[0]
            hint = did_you_mean(name, classes) or f"; it has {', '.join(classes)}"
            raise InputError(f"the images have the class {name}, which the model lacks{hint}")
        numbers = np.array([classes.index(name) for name in self.classes])
        return replace(self, labels=numbers[self.labels], classes=tuple(classes))


def shrunk(rgb: Pixels, size: tuple[int, int]) -> Pixels:
    """The whole picture, whatever its shape. Training and the agent both come through here."""
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))


def hold_out(images: ImageSet, share: float, seed: int) -> tuple[ImageSet, dict[str, ImageSet]]:
    """Sets aside `share` of the subjects, and at random the same share of the others' images."""
    random = np.random.default_rng(seed)
    subjects = random.permutation(np.unique(images.subjects))
    count = min(max(round(share * len(subjects)), 1), len(subjects) - 1) if share else 0
    unseen = np.isin(images.subjects, subjects[:count])
    drawn = ~unseen & (random.permutation(len(images)) < share * len(images))
    tests = {"random split": images[drawn], "unseen subjects": images[unseen]}
    return images[~unseen & ~drawn], {name: each for name, each in tests.items() if len(each)}
