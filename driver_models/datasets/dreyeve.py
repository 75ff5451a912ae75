"""Reads DR(eye)VE as tables: `NN.csv.gz` for each drive, at 25 Hz, and `manoeuvres.csv`.

Eye-tracking glasses give the gaze, and nothing gives the face.
"""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from math import copysign, inf, isnan, nan
from pathlib import Path
from zlib import error as ZlibError

import numpy as np

from driver_models.datasets.streams import Stream
from driver_models.features.extractor import FACE_STALE_AFTER_S
from driver_models.features.names import FEATURES, TICKS_PER_SECOND, group_columns
from driver_models.features.observations import Floats
from driver_models.features.scales import scaled_angle, scaled_speed
from driver_models.provenance import DataSource
from driver_models.road_score import Manoeuvre
from foreglance.errors import InputError
from foreglance.tables import read_table

SOURCE = DataSource(
    name="DR(eye)VE",
    credit="Palazzi and others, 2018; manoeuvres and gaze zones by Kotseruba and Tsotsos, 2024",
    terms="Educational and non-commercial use only",
    commercial_use=False,
)
LABELS = "manoeuvres.csv"
# The tables give no angles. These are estimates for a left-hand-drive car: left and up, in degrees.
PIXELS_PER_DEGREE = 26.0
OUTSIDE_DEG = 55.0
ZONES = {
    "left_mirror": (45.0, -10.0),
    "rear_mirror": (-35.0, 10.0),
    "right_mirror": (-60.0, -8.0),
    "instruments": (0.0, -20.0),
    "dashboard": (-30.0, -25.0),
}
GAZE_OVER_EYE = 1.5  # the head follows a glance part of the way
EYE_RANGE_PX = -500, 1460  # past these, and at 0, the glasses have lost the eye
_NO_FIXATION = "saccade", "blink_or_lost"
_STALE_TICKS = FACE_STALE_AFTER_S * TICKS_PER_SECOND
_UNKNOWN = [0.0] * 3


def find_drives(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.csv.gz")) if (folder / LABELS).is_file() else []


def read_dreyeve(folder: Path) -> list[Stream]:
    if not find_drives(folder):
        raise InputError(f"{folder}: expected DR(eye)VE's tables, NN.csv.gz and {LABELS}")
    manoeuvres, streams, path = defaultdict(list), [], folder / LABELS
    try:
        for row in _rows(path, "drive", "manoeuvre", "start_s", "end_s"):
            times = float(row["start_s"]), float(row["end_s"])
            manoeuvres[int(row["drive"])].append(Manoeuvre(row["manoeuvre"], *times))
        for path in find_drives(folder):
            name = path.name.removesuffix(".csv.gz")
            streams.append(Stream(name, _features(path), manoeuvres[int(name)]))
    except (OSError, EOFError, ValueError, ZlibError) as error:
        raise InputError(f"{path}: not a readable DR(eye)VE table ({error})") from error
    return streams


def _rows(path: Path, *columns: str) -> Iterator[dict[str, str]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        table = read_table(file, path, {name: name.replace("_", " ") for name in columns})  # type: ignore[arg-type]
        yield from (row for _, row in table.rows)


def _features(path: Path) -> Floats:
    rows = list(_rows(path, "t", "speed_kmh", "gaze_zone", "gaze_x_px", "gaze_y_px", "eye_x_px"))
    speeds = [
        [scaled_speed(float(row["speed_kmh"])), 1.0] if row["speed_kmh"] else [0.0] * 2
        for row in rows
    ]
    features = np.zeros((len(rows), len(FEATURES)), np.float32)
    features[:, group_columns("gaze", "speed")] = np.hstack([list(_gazes(rows)), speeds])
    return features


def _gazes(rows: list[dict[str, str]]) -> Iterator[list[float]]:
    """The gaze's features at each row. Between fixations, the eye's turn in the head stands in."""
    head_yaw, head_at = 0.0, -inf
    gaze, gaze_at = _UNKNOWN, -inf
    for tick, (row, (yaw, pitch, eye_yaw)) in enumerate(zip(rows, _angles(rows), strict=True)):
        zone = row["gaze_zone"]
        if tick - gaze_at >= _STALE_TICKS:  # until then it holds, as a unit keeps its last frame
            gaze = _UNKNOWN
        if zone == "road" and not isnan(yaw - eye_yaw):
            head_yaw, head_at = yaw - eye_yaw, tick
        if zone == "outside_road_camera":
            yaw, pitch = copysign(OUTSIDE_DEG, yaw), 0.0
        elif zone != "road":
            yaw, pitch = ZONES.get(zone, (nan, nan))
        if not isnan(yaw + pitch):
            gaze, gaze_at = [scaled_angle(yaw), scaled_angle(pitch), 1.0], tick
        elif zone in _NO_FIXATION and not isnan(eye_yaw):
            yaw = GAZE_OVER_EYE * eye_yaw + (head_yaw if tick - head_at < _STALE_TICKS else 0)
            gaze, gaze_at = [scaled_angle(yaw), gaze[1], 1.0], tick
        yield gaze


def _angles(rows: list[dict[str, str]]) -> list[list[float]]:
    """The gaze's yaw and pitch, and the eye's yaw in the head, from their usual on the road."""
    names = "gaze_x_px", "gaze_y_px", "eye_x_px"
    pixels = np.array([[float(row[name] or nan) for name in names] for row in rows]).reshape(-1, 3)
    eye = pixels[:, 2]
    eye[(eye == 0) | (eye < EYE_RANGE_PX[0]) | (eye > EYE_RANGE_PX[1])] = nan
    on_road = pixels[[row["gaze_zone"] == "road" for row in rows]]
    known = [column[~np.isnan(column)] for column in on_road.T]
    if not len(known[0]):
        raise ValueError("the gaze is never on the road")
    usual = np.array([np.median(column) if len(column) else nan for column in known])
    angles: list[list[float]] = ((usual - pixels) / PIXELS_PER_DEGREE).tolist()
    return angles
