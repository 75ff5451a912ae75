"""A driver's labelled images on a unit: one file, at the size that the vehicle's network sees."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from driver_models.datasets.activities import in_order
from driver_models.datasets.images import UNKNOWN, ImageSet
from driver_models.datasets.store import Census
from fleet_link.messages import MAX_CLIPS
from foreglance.errors import InputError
from foreglance.files import set_aside, write_atomically

_KEY = "pixels-1"  # the tensor's name carries the format
_KEPT = "kept"  # how many so far; only a store of the general model's pictures has it
_RUN = 5  # neighbouring frames are near copies, so they are held out together


class ImageStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def count(self) -> int:
        return self._counts()[0]

    def census(self) -> Census:
        count, newest = self._counts()
        return Census(newest=newest, training=int((~_held_out(count)).sum()))

    def _counts(self) -> tuple[int, int]:
        """How many it holds, and how many it has been given."""
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                count = file.get_slice(_KEY).get_shape()[0]
                return count, int(file.metadata().get(_KEPT, count))
        except (FileNotFoundError, safetensors.SafetensorError):
            return 0, 0

    def read(self) -> ImageSet:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                classes = tuple(json.loads(file.metadata()["classes"]))
                pixels, labels = file.get_tensor(_KEY), file.get_tensor("labels")
        except safetensors.SafetensorError as error:
            raise InputError(
                f"{self.path}: damaged; delete it, and import the images again"
            ) from error
        unknown = np.full(len(labels), UNKNOWN)
        return ImageSet(pixels, labels, unknown, unknown, classes)

    def repair(self) -> None:
        if self.path.exists() and not self.census().newest:
            set_aside(self.path, "the images are damaged; import them again")

    def add(self, images: ImageSet) -> int:
        """Returns how many were new. Earlier images keep their places, and so stay held out."""
        self._require_kind(self_labelled=False)
        parts = [self.read(), images] if self.path.exists() else [images]
        classes = in_order(name for part in parts for name in part.classes)
        pixels = np.concatenate([part.pixels for part in parts])
        labels = np.concatenate([part.labelled_as(classes).labels for part in parts])
        # The same picture again keeps its place and takes its new label.
        label_of = {
            sha256(each).digest(): label for each, label in zip(pixels, labels, strict=True)
        }
        places = {sha256(each).digest(): index for index, each in enumerate(pixels)}
        if len(places) > MAX_CLIPS:
            raise InputError(f"a unit holds at most {MAX_CLIPS} images; these make {len(places)}")
        tensors = {_KEY: pixels[list(places.values())], "labels": np.array(list(label_of.values()))}
        content = safetensors.numpy.save(tensors, {"classes": json.dumps(classes)})
        write_atomically(self.path, content, mode=0o600)
        return len(places) - (len(pixels) - len(images))

    def keep(self, images: ImageSet, most: int) -> int:
        """Adds pictures that the general model labelled, and returns how many the store now holds.

        Past `most`, each replaces one of the commonest class, so that rare ones stay.
        """
        self.repair()
        self._require_kind(self_labelled=True)
        before = (
            self.read().labelled_as(images.classes)
            if self.path.exists()
            else ImageSet.empty(images.classes)
        )
        pixels, labels = list(before.pixels[:most]), list(before.labels[:most])
        kept = self.census().newest
        random = np.random.default_rng(kept)
        for rgb, label in zip(images.pixels, images.labels, strict=True):
            if len(labels) < most:
                pixels.append(rgb)
                labels.append(label)
            else:
                commonest = np.bincount(labels).argmax()
                place = random.choice(np.flatnonzero(np.equal(labels, commonest)))
                pixels[place], labels[place] = rgb, label
        notes = {"classes": json.dumps(images.classes), _KEPT: str(kept + len(images))}
        content = safetensors.numpy.save(
            {_KEY: np.stack(pixels), "labels": np.array(labels)}, notes
        )
        write_atomically(self.path, content, mode=0o600)
        return len(labels)

    def _require_kind(self, self_labelled: bool) -> None:
        """Imported images show the whole cabin, and self-labelled ones the driver's crop."""
        if self.census().newest:
            with safetensors.safe_open(self.path, "numpy") as file:
                if (_KEPT in file.metadata()) != self_labelled:
                    held = "imported" if self_labelled else "self-labelled"
                    raise InputError(f"{self.path}: holds {held} images; delete it first")


def split_held_out(images: ImageSet) -> tuple[ImageSet, ImageSet]:
    held_out = _held_out(len(images))
    return images[~held_out], images[held_out]


def _held_out(count: int) -> NDArray[np.bool_]:
    return np.equal(np.arange(count) // _RUN % 5, 4)
