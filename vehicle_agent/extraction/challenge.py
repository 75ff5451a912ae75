"""AI City Track 3 submissions: a line of `video_id activity_id start end` for each event."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driver_models.activity.bundle import ActivityBundle
from driver_models.datasets.activities import ai_city_id, risk
from foreglance.errors import InputError, require_file
from vehicle_agent.alerts.distraction import Activity, ActivitySmoother, follow
from vehicle_agent.extraction.annotations import (
    VIDEO_IDS,
    VIDEO_SUFFIXES,
    Annotation,
    files_under,
    video_key,
)
from vehicle_agent.perception.activity import ActivityReader
from vehicle_agent.sensors.video import VideoFile

TOLERANCE_S = 1.0


class Event(NamedTuple):
    video: int
    activity: int
    start: float
    end: float


def video_ids(folder: Path, annotations: list[Annotation]) -> dict[str, int]:
    """From the challenge's video_ids.csv. Without it, recordings count from 1 in order of name."""
    keys = [video_key(path.name) for path in files_under(folder, VIDEO_SUFFIXES)]
    keys += [each.video for each in annotations]
    lists = [path for path in files_under(folder, {".csv"}) if path.name.lower() == VIDEO_IDS]
    if not lists:
        recordings = {key: key.rpartition("userid")[2] for key in keys}
        order = sorted(set(recordings.values()))
        return {key: order.index(recording) + 1 for key, recording in recordings.items()}
    if len(lists) > 1:
        raise InputError(f"{folder}: holds several sets; choose one, such as {lists[0].parent}")
    # Its rows are longer than its header: an id, then a file for each view.
    lines = lists[0].read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = ([cell.strip(' "') for cell in re.split("[,;\t|]", line)] for line in lines)
    ids = {
        video_key(name): int(row[0])
        for row in rows
        if re.fullmatch(r"\d{1,9}", row[0])
        for name in row[1:]
    }
    if missing := [key for key in keys if key not in ids]:
        raise InputError(f"{lists[0]}: gives no id for the video {missing[0]}")
    return ids


def events_in(path: Path, video: int, bundle: ActivityBundle) -> Iterator[Event]:
    """Through the agent's own reader and smoother."""
    ids = {name: ai_city_id(name) for name in bundle.manifest.architecture.classes}
    for name, number in ids.items():
        if number is None and risk(name) != "none":
            raise InputError(f"the model's class {name} has no AI City id; start its name with one")
    reader, smoother = ActivityReader(bundle), ActivitySmoother()
    activities: list[Activity] = []
    for t, picture in VideoFile(path):
        reader.show(t, picture)
        reader.read()
        seen = reader.take()
        if seen and (activity := smoother.step(t, seen.name, seen.risk)):
            follow(activities, activity)
    for each in activities:
        yield Event(video, ids[each.activity] or 0, round(each.start), round(each.end))


def read_submission(path: Path) -> list[Event]:
    require_file(path, "submission", 16 * 2**20, may_be_empty=True)
    events: list[Event] = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        cells = re.findall(r'[^\s,;"]+', line)
        if not cells or not (events or cells[0].isdecimal()):  # empty, or a title or header
            continue
        try:
            video, activity, start, end = cells
            events.append(Event(int(video), int(activity), float(start), float(end)))
        except ValueError:
            raise InputError(
                f"{path}: line {number} is not `video_id activity_id start end`"
            ) from None
    if not events and any(map(str.strip, lines)):
        raise InputError(f"{path}: no line is `video_id activity_id start end`; is it UTF-8?")
    return events


def score(
    events: list[Event], annotations: list[Annotation], ids: dict[str, int]
) -> dict[str, float]:
    """The class must match, and start and end must each be within a second. Normal driving is no
    event, and each true event can be found once."""
    truth = defaultdict(set)  # which also joins the three views' rows
    for each in annotations:
        if activity := ai_city_id(each.label):
            truth[ids[each.video], activity].add((each.start, each.end))
    events = sorted(event for event in events if event.activity)
    total, found = sum(map(len, truth.values())), 0
    for video, activity, start, end in events:
        spans = truth[video, activity]
        near = [s for s in spans if max(abs(s[0] - start), abs(s[1] - end)) <= TOLERANCE_S]
        if near:
            spans.remove(min(near))
            found += 1
    return {
        "events": total,
        "submitted": len(events),
        "correct": found,
        "precision": found / max(len(events), 1),
        "recall": found / max(total, 1),
        "f1": 2 * found / max(len(events) + total, 1),
    }
