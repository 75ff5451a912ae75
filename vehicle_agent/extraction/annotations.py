"""Annotation files: AI City Track 3's as they really are, and plain ones for an enrolment drive."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from driver_models.datasets.activities import AI_CITY, ai_city_class, class_name
from foreglance.errors import InputError, Skipped, require_file
from foreglance.tables import read_table, seconds_in

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".ts", ".webm"}
VIDEO_IDS = "video_ids.csv"
_COLUMNS = {
    "filename": "file ?(name)?|video",
    "start": "start( time)?",
    "end": "end( time)?",
    "label": "label.*|class( id)?",
}
_UNLABELLED = {"na", "n_a", "nan"}


@dataclass(frozen=True)
class Annotation:
    video: str  # a `video_key`
    start: float
    end: float
    label: str
    place: str  # the file and line


def video_key(name: str) -> str:
    """Annotations and videos differ in case, underscores, a suffix and `NoAudio`."""
    path = Path(name.replace("\\", "/").lower())
    stem = path.stem if path.suffix in VIDEO_SUFFIXES else path.name
    words = "_".join(re.findall(r"[^\W_]+", stem.replace("noaudio", "")))
    return re.sub(r"(?<!\d)_|_(?!\d)", "", words)


def view_of(text: str) -> str | None:
    """From a view's name, or the start of a video's."""
    views = {"dashboard": "dashboard", "rear": "rear", "rightside": "side"}
    return next((view for start, view in views.items() if video_key(text).startswith(start)), None)


def subject_of(key: str) -> str:
    """From the file's name, as the User ID column has slips."""
    return found[1] if (found := re.search(r"userid(\d+)", key)) else key


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    paths = [folder] if folder.is_file() else sorted(folder.rglob("*"))
    return [path for path in paths if path.suffix.lower() in suffixes and path.name[0] not in ".~"]


def read_annotations(folder: Path) -> list[Annotation]:
    """A row that cannot be trusted is named and left out."""
    found: list[Annotation] = []
    with Skipped(log, folder) as skip:
        for path in files_under(folder, {".csv"}):
            try:
                if path.name.lower() != VIDEO_IDS:
                    found += _read_file(path, skip)
            except InputError as error:
                skip("a file", str(error))
    return found


def _read_file(path: Path, skip: Skipped) -> list[Annotation]:
    require_file(path, "annotation file", 16 * 2**20)
    found, video = [], ""
    with path.open("rb") as file:
        for number, row in read_table(file, path, _COLUMNS, {"view": "(camera )?view"}, skip).rows:
            # A blank cell continues the one above, unless that row could not be read.
            video = (video_key(row["filename"]) or video) if row else ""
            place = f"{path}, line {number}"
            if not row or class_name(row["label"]) in _UNLABELLED:
                continue
            try:
                if not video:
                    raise ValueError("no file name in it or above it")
                if len({view_of(video), view_of(row.get("view", ""))} - {None}) > 1:
                    raise ValueError("its view is not its file's")
                start, end = seconds_in(row["start"]), seconds_in(row["end"])
                if end <= start:
                    raise ValueError("it does not end after it starts")
                found.append(Annotation(video, start, end, _label(row["label"]), place))
            except ValueError as error:
                skip(place, str(error))
    return found


def _label(text: str) -> str:
    if number := re.fullmatch(r"(\d{1,6})(\.0)?", text):
        if int(number[1]) >= len(AI_CITY):
            raise ValueError(f"AI City has no class {text}")
        return ai_city_class(int(number[1]))
    if number := re.fullmatch(r"(?i)class ?(\d\d?)", text):  # later years, which renumber them
        return f"class_{int(number[1]):02}" if int(number[1]) else ai_city_class(0)
    if not (class_name(text) and text[0].isalpha()):
        raise ValueError(f"{text!r} is not a class")
    return class_name(text)
