"""Keeps recordings within their share of the disk."""

import os
import shutil
import threading
from pathlib import Path

from vehicle_agent.drives.layout import MANIFEST, WARNING_MARK, drives_in, segments_of

WARNINGS_SHARE = 0.5  # of the quota; any more, and old warnings would crowd out today's drive
DELETING = threading.Lock()  # the quota, expiry and erasure each do it from their own thread


def enforce_quota(folder: Path, quota_bytes: int, current: Path) -> None:
    """Deletes the oldest segments first, and the latest warnings' last."""
    excess = _size(folder) - quota_bytes
    if excess <= 0:
        return
    segments = _deletable(folder, current)
    spared, room = set(), WARNINGS_SHARE * quota_bytes
    for segment in reversed(segments):
        if segments[segment]:
            room -= _size(segment)
            if room < 0:
                break
            spared.add(segment)
    for segment in sorted(segments, key=spared.__contains__):
        excess -= _delete(segment)
        if excess <= 0:
            return


def make_room(folder: Path, current: Path) -> None:
    """For a disk that something else has filled. That is no reason to lose a warning's evidence."""
    plain = [segment for segment, warned in _deletable(folder, current).items() if not warned]
    if plain:
        _delete(plain[0])


def _deletable(folder: Path, current: Path) -> dict[Path, bool]:
    """Oldest first, each with whether it holds a warning or is next to one."""
    near_warning = {}
    for drive in drives_in(folder):
        segments = segments_of(drive)
        warned = [(segment / WARNING_MARK).exists() for segment in segments]
        for position, segment in enumerate(segments):
            near_warning[segment] = any(warned[max(position - 1, 0) : position + 2])
    # The minute before this one is the lead-up to a warning that may be about to come.
    for segment in segments_of(current.parent)[-2:]:
        del near_warning[segment]
    return near_warning


def _delete(segment: Path) -> int:
    """Returns the bytes freed. A drive goes with its last segment."""
    last = segments_of(segment.parent) == [segment]
    size = _size(segment.parent if last else segment)
    if last:
        delete_drive(segment.parent)
    else:
        shutil.rmtree(segment)
    return size


def delete_drive(drive: Path) -> None:
    """The manifest goes last, so that what a power cut leaves still says whose it is."""
    for part in drive.iterdir():
        if part.name != MANIFEST and part.is_dir():
            shutil.rmtree(part)
    shutil.rmtree(drive)


def _size(folder: Path | str) -> int:
    with os.scandir(folder) as entries:  # rglob is several times slower, and holds up the ticks
        return sum(
            _size(each.path) if each.is_dir(follow_symlinks=False) else os.lstat(each).st_size
            for each in entries
        )
