"""Reads images from a folder or a zip: State Farm's layout, or a plain folder for each class."""

import io
import logging
import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from driver_models.datasets.activities import MOST_CLASSES, class_name, in_order, risk
from driver_models.datasets.images import UNKNOWN, ImageSet, Pixels, shrunk
from driver_models.provenance import SOURCE, DataSource
from foreglance.console import progress_bar
from foreglance.documents import parse_json
from foreglance.errors import InputError, Skipped
from foreglance.tables import read_table

log = logging.getLogger(__name__)

LIST = "driver_imgs_list.csv"
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm"}
MOST_IMAGES, MOST_PIXELS, SMALLEST_SIDE = 500_000, 64_000_000, 16
_MOST_BYTES = 8 * 2**30  # at the size that they are read at
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")
STATE_FARM = DataSource(
    name="State Farm Distracted Driver Detection",
    credit="labelled by State Farm",
    terms="Kaggle competition terms; do not distribute",
    commercial_use=False,
)
OWN_IMAGES = DataSource(
    name="The operator's images",
    credit="labelled by their folders",
    terms="Those of the images",
    commercial_use=True,
)

Files = dict[PurePosixPath, Callable[[], IO[bytes]]]


def holds_images(source: Path) -> bool:
    with _files_in(source) as files:
        return any(path.suffix.lower() in SUFFIXES for path in files)


def usual_short_side(source: Path) -> int:
    """The median, in pixels, over a sample of the images."""
    sides = []
    with _files_in(source) as files:
        paths = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
        for path in paths[:: len(paths) // 50 + 1]:
            # `read_images` names those that cannot be read.
            with (
                suppress(Exception),
                files[path]() as file,
                Image.open(file, formats=_FORMATS) as image,
            ):
                sides.append(min(image.size))
    return int(np.median(sides or 0))


def read_images(source: Path, size: tuple[int, int]) -> ImageSet:
    """An image's class is its folder's name. One that cannot be trusted is named and left out."""
    with _files_in(source) as files, Skipped(log, source) as skip:
        listed, paths = _listed(files), _labelled(files, skip)
        if len(paths) > (most := min(MOST_IMAGES, _MOST_BYTES // (3 * size[0] * size[1]))):
            raise InputError(f"{source}: may hold at most {most} images for this network")
        if len(found := {class_name(path.parent.name) for path in paths}) > MOST_CLASSES:
            raise InputError(
                f"{source}: has {len(found)} class folders; the most is {MOST_CLASSES}"
            )
        pixels = np.empty((len(paths), size[1], size[0], 3), np.uint8)
        subjects, wide = {}, {}
        with progress_bar("Reading images", len(paths)) as advance:
            for index, path in enumerate(paths):
                advance(index)
                label, entries = class_name(path.parent.name), listed.get(path.name.lower(), {})
                if entries and label not in entries:
                    skip(path, f"{LIST} gives it another class")
                    continue
                try:
                    with files[path]() as file:
                        pixels[index], wide[index] = _decode(file, size)
                    subjects[index] = entries.get(label) or UNKNOWN
                except Exception as error:  # each of Pillow's decoders fails in its own way
                    skip(path, f"not a usable image ({str(error).partition(' <')[0]})")
        shapes = list(wide.values())
        usual = shapes.count(True) >= shapes.count(False)
        for index in (index for index in wide if wide[index] not in (None, usual)):
            skip(paths[index], "turned on its side, with no EXIF tag that says which way")
            del subjects[index]
        if not subjects:
            raise InputError(f"{source}: no usable images; expected a folder for each class")
        labels = [class_name(paths[index].parent.name) for index in subjects]
        classes = in_order(labels)
        for place, index in enumerate(subjects):  # in place, as a copy would double the memory
            pixels[place] = pixels[index]
        return ImageSet(
            pixels[: len(subjects)],
            np.array([classes.index(label) for label in labels]),
            np.array([paths[index].name for index in subjects]),
            np.array(list(subjects.values())),
            classes,
            (_provenance(files, classes),),
        )


@contextmanager
def _files_in(source: Path) -> Iterator[Files]:
    def shown(path: PurePosixPath) -> bool:
        return not any(part.startswith((".", "__MACOSX")) for part in path.parts)

    if source.is_dir():
        paths = (
            PurePosixPath(os.path.relpath(folder, source), name)
            for folder, _, names in os.walk(source, followlinks=True)
            for name in names
        )
        yield {path: partial(io.FileIO, source / path) for path in paths if shown(path)}
        return
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{source}: neither a folder nor a whole zip file") from error
    with archive:
        names = {PurePosixPath(name.replace("\\", "/")): name for name in archive.namelist()}
        yield {path: partial(archive.open, name) for path, name in names.items() if shown(path)}


def _labelled(files: Files, skip: Skipped) -> list[PurePosixPath]:
    paths = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
    parents = {folder for path in paths for folder in path.parent.parents}
    kept = []
    for path in paths:
        if path.parent in parents or not class_name(path.parent.name):
            skip(path, "not in a class's folder")
        elif path.parent.name.lower() != "test":  # Kaggle's, which has no labels
            kept.append(path)
    above = {class_name(path.parent.parent.name) for path in kept}
    if len(above) > 1 and above & {"test", "val", "valid", "validation"}:
        raise InputError(
            f"{skip.source}: holds several sets ({', '.join(sorted(above))}); give one"
        )
    if len(above) > 1 and "none" in map(risk, above):
        raise InputError(
            f"{skip.source}: its classes have folders within them; put the images together"
        )
    return kept


def _listed(files: Files) -> dict[str, dict[str, str]]:
    """For an image's name, its subject by class."""
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    columns = {"subject": "subject|driver", "classname": "class ?(name)?|label", "img": "img|image"}
    for path in (path for path in files if path.name.lower() == LIST):
        with files[path]() as file:
            for _, row in read_table(file, path, columns).rows:
                entries[row["img"].lower()][class_name(row["classname"])] = row["subject"].lower()
    return entries


def _decode(file: IO[bytes], size: tuple[int, int]) -> tuple[Pixels, bool | None]:
    """The pixels, and whether the picture is wider than it is high; None if it is about square."""
    with Image.open(file, formats=_FORMATS) as stored:
        if min(stored.size) < SMALLEST_SIDE or stored.width * stored.height > MOST_PIXELS:
            raise ValueError(f"{stored.width}×{stored.height} pixels")
        stored.draft("RGB", (2 * size[0], 2 * size[0]))  # a JPEG decodes faster at a smaller scale
        image = ImageOps.exif_transpose(stored)
        if image.mode[0] in "IF":  # an infrared camera's 10 to 16 bits, which `convert` would clip
            deep = np.asarray(image, np.float32)
            image = Image.fromarray((deep * (255 / max(deep.max(), 1))).astype(np.uint8))
        shape = image.width / image.height
        wide = None if 0.9 < shape < 1.1 else shape > 1
        return shrunk(np.asarray(image.convert("RGB")), size), wide


def _provenance(files: Files, classes: tuple[str, ...]) -> DataSource:
    for path in (path for path in files if path.name == SOURCE):
        with files[path]() as file:
            return parse_json(file.read(2**16), DataSource, path, "description of a data set")
    return STATE_FARM if set(classes) <= {f"c{number}" for number in range(10)} else OWN_IMAGES
