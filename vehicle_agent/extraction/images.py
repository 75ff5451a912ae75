"""Class folders of images, from annotated video."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from driver_models.datasets.image_folders import LIST
from driver_models.provenance import SOURCE, DataSource
from foreglance.console import progress_bar
from foreglance.errors import InputError, Skipped
from vehicle_agent.extraction.annotations import (
    VIDEO_SUFFIXES,
    Annotation,
    files_under,
    subject_of,
    video_key,
    view_of,
)
from vehicle_agent.sensors.picture import Pixels
from vehicle_agent.sensors.video import VideoFile

log = logging.getLogger(__name__)

AI_CITY_DATA = DataSource(
    name="AI City Challenge Track 3",
    credit="labelled by the challenge's organisers",
    terms="The challenge's data agreement",
    commercial_use=False,
)
_MARGIN_S = 1.0  # annotations are in whole seconds, so their edges may show something else
_SIDE_PX = 640


class Frame(NamedTuple):
    name: str
    subject: str
    label: str
    rgb: Pixels


def videos_in(folder: Path, view: str) -> dict[str, Path]:
    """By key. Of AI City's three views, one only: a model knows one camera position."""
    videos: dict[str, Path] = {}
    for path in files_under(folder, VIDEO_SUFFIXES):
        key = video_key(path.name)
        if view_of(key) in (view, None) and videos.setdefault(key, path) != path:
            raise InputError(f"{videos[key]} and {path} would share their annotations; rename one")
    return videos


def annotated_frames(
    folder: Path, annotations: list[Annotation], view: str, per_second: float
) -> Iterator[Frame]:
    videos, by_video = videos_in(folder, view), defaultdict(list)
    for each in (each for each in annotations if view_of(each.video) in (view, None)):
        by_video[each.video].append(each)
    with Skipped(log, folder) as skip, progress_bar("Extracting", len(by_video)) as advance:
        for key in sorted(videos.keys() - by_video.keys()):
            skip(videos[key], "no annotation names it")
        for index, (key, own) in enumerate(by_video.items()):
            advance(index)
            try:
                if key not in videos:
                    raise InputError("the video that it names is not here")
                yield from _frames_of(key, VideoFile(videos[key]), own, per_second, skip)
            except InputError as error:
                skip(f"the rows from {own[0].place}", str(error))


def _frames_of(
    key: str, video: VideoFile, annotations: list[Annotation], per_second: float, skip: Skipped
) -> Iterator[Frame]:
    kept = []
    for each in annotations:
        if each.end > (video.announced_s or inf) + _MARGIN_S:
            skip(each.place, "it ends after its video does")
        else:
            kept.append(each)
    due, clashes = 0.0, set()
    for t, picture in video:
        if t < due:
            continue
        now = [each for each in kept if each.start + _MARGIN_S <= t <= each.end - _MARGIN_S]
        if len({each.label for each in now}) > 1:
            clashes.add(now[-1].place)
        elif now:
            due = t + 1 / per_second - 1e-3
            yield Frame(
                f"{key}_{t * 1000:08.0f}", subject_of(key), now[0].label, picture.scaled(_SIDE_PX)
            )
    for place in sorted(clashes):
        skip(f"part of {place}", "another row gives those seconds another class")


def write_images(frames: Iterable[Frame], source: DataSource, out: Path) -> int:
    """In State Farm's layout, whose list gives each image's subject."""
    count = 0
    with (out / LIST).open("w", newline="", encoding="utf-8") as file:
        listing = csv.writer(file)
        listing.writerow(("subject", "classname", "img"))
        for count, frame in enumerate(frames, 1):  # noqa: B007
            (out / frame.label).mkdir(exist_ok=True)
            Image.fromarray(frame.rgb).save(out / frame.label / f"{frame.name}.jpg", quality=92)
            listing.writerow((frame.subject, frame.label, f"{frame.name}.jpg"))
    (out / SOURCE).write_text(source.model_dump_json(), encoding="utf-8")
    return count
