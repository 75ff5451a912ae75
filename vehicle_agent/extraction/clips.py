"""Clips from the full Brain4Cars download, and from a fleet's recorded drives."""

import logging
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from driver_models.datasets import brain4cars
from driver_models.datasets.clip_store import ClipStore
from driver_models.datasets.clips import Clip
from driver_models.features.names import TICKS_PER_SECOND
from driver_models.features.observations import Face
from driver_models.provenance import SOURCE, DataSource
from foreglance.console import progress_bar
from foreglance.errors import InputError, Skipped, needs_extra
from foreglance_export.runner import load_on_cpu
from vehicle_agent.drives import layout
from vehicle_agent.drives.recorded import RecordedDrive
from vehicle_agent.labelling.labeller import Labeller
from vehicle_agent.perception.face_networks import face_graphs
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.video import VideoFile

log = logging.getLogger(__name__)


def find_brain4cars_videos(folder: Path) -> list[Path]:
    patterns = ("face_camera/*/*/video_*.avi", "*/*/video_*.avi")
    return brain4cars.in_recorded_order(path for each in patterns for path in folder.glob(each))


def brain4cars_clips(videos: list[Path]) -> list[Clip]:
    new_tracker = partial(FaceTracker, face_graphs(), cache(load_on_cpu))

    def tracks() -> Iterator[tuple[Path, brain4cars.Track]]:
        with Skipped(log, "the clips") as skip, progress_bar("Tracking", len(videos)) as advance:
            for index, video in enumerate(videos):
                advance(index)
                try:
                    yield video, _track(video, new_tracker())
                except InputError as error:
                    skip(video.parent.name, str(error))

    with needs_extra("train", "Reading Brain4Cars"):
        import scipy  # noqa: F401
    return brain4cars.clips_of(tracks(), videos[0].resolve().parents[3])


def _track(video: Path, tracker: FaceTracker) -> brain4cars.Track:
    from scipy.io import loadmat

    path = video.with_name(f"params_{video.parent.name}.mat")
    try:
        # By position, as the data set's own scripts read them.
        params = loadmat(path, simplify_cells=True)["params"]
        _, start, end, lanes, frames, *_ = params.values()
        speeds = [np.ravel(next(iter(each.values()))) for each in np.atleast_1d(frames)]
        first, last = int(start), int(end)
        roads = brain4cars.roads_of(lanes, [float(each[0]) if len(each) else -1 for each in speeds])
    except Exception as error:  # SciPy raises a dozen kinds for a damaged file
        raise InputError(f"{path.name} is not readable ({error!r})") from error
    # A frame is a tick whatever the container says, as it is for the published tracks.
    faces: list[Face | None] = [
        tracker.track(index / TICKS_PER_SECOND, picture)
        for index, (_, picture) in enumerate(VideoFile(video))
    ]
    if len(faces) < min(last - first, len(roads)) - 2:
        raise InputError("its video stops before the manoeuvre")
    if last < len(faces):  # the video runs on, into the manoeuvre itself
        faces, roads = faces[:last], roads[:last]
    return brain4cars.Track.ending_together(faces, roads)


def find_drives(folder: Path) -> list[Path]:
    """The folder itself, or all that lie under it."""
    return sorted({path.parents[1] for path in folder.glob(f"**/{'[0-9]' * 8}*/{layout.TICKS}")})


def drive_clips(drives: list[Path]) -> Iterator[Clip]:
    with Skipped(log, "the drives") as skip, progress_bar("Labelling", len(drives)) as advance:
        for index, folder in enumerate(drives):
            advance(index)
            try:
                drive = RecordedDrive(folder)
                about, ticks = drive.manifest, drive.ticks()
                recording = f"{about.started_at} {index}"
                for number, (label, features, confidence) in enumerate(Labeller().clips(ticks), 1):
                    name = f"{folder.resolve().name}-{index}-{number}"
                    yield Clip(
                        name,
                        label,
                        features,
                        recording,
                        about.started_at[:10],
                        about.driver,
                        confidence,
                    )
            except InputError as error:
                skip(f"the rest of {folder}", str(error))


def write_clips(clips: Iterable[Clip], source: DataSource, out: Path) -> int:
    store, count = ClipStore(out), 0
    for count, clip in enumerate(clips, 1):
        origin = {key: getattr(clip, key) for key in ("name", "recording", "day", "driver")}
        store.write(count, clip.label, clip.features, clip.confidence, **origin)
    (out / SOURCE).write_text(source.model_dump_json(), encoding="utf-8")
    return count
