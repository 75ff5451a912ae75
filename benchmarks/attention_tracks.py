"""The parts of `benchmarks.attention` whose data has tracks or gaze, and no video."""

import csv
import gzip
from collections import Counter, deque
from dataclasses import replace
from itertools import groupby

import numpy as np

from benchmarks.common import data_folder
from driver_models.datasets import brain4cars
from driver_models.features.extractor import FeatureExtractor
from driver_models.features.look import PITCH_GAIN, Look
from driver_models.features.neutral import Calibration, NeutralPose
from driver_models.features.pose import angles_of
from vehicle_agent.alerts.drowsiness import blink_level
from vehicle_agent.alerts.policy import AlertPolicy
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick

TUNING_FOLDS = 1, 2  # of UTA-RLDD's five
LOST_SENSES = {"camera_cannot_see", "eyes_unseen"}
GAZE_DEG = {
    "road": (0, 0),
    "instruments": (0, -22),
    "dashboard": (-25, -22),
    "cabin": (-60, -25),
    "left_mirror": (45, -5),
    "right_mirror": (-55, -5),
    "rear_mirror": (-30, 15),
    "outside_road_camera": (50, 0),
}


def assess(ticks):
    """The audible warnings and the episodes."""
    policy, warnings, episodes = AlertPolicy(), [], []
    for tick in ticks:
        assessment = policy.step(tick, None)
        warnings += [alert for alert in assessment.alerts if alert.level == "warning"]
        episodes += assessment.episodes
    return warnings, episodes + assessment.under_way


def rows_of(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file))


def brain4cars_ticks():
    """The straight clips end to end, each calibrated on the openings of the clips before it."""
    paths = brain4cars.find_tracks(data_folder() / "brain4cars")
    openings, index = deque(maxlen=brain4cars.CALIBRATION_CLIPS * 5), 0
    for path in brain4cars.in_recorded_order(paths):
        track = brain4cars.read_track(path)
        if sum(face is not None for face in track.faces) < brain4cars.MIN_TRACKED_FRAMES:
            continue
        if path.parents[1].name == "end_action":
            extractor = FeatureExtractor(NeutralPose(list(openings)))
            for face, road in zip(track.faces, track.roads, strict=True):
                extractor.see(index / 25, face)
                index += 1
                features = extractor.tick(index / 25, road)
                look, calibration = extractor.look, extractor.looks.calibration
                if look:  # the gain is for Face Mesh, and these tracks are another tracker's
                    look = replace(look, head_pitch_deg=look.head_pitch_deg / PITCH_GAIN)
                vehicle = VehicleState(80 if road.speed_kmh is None else road.speed_kmh)
                yield Tick(index, features, bool(face), None, look, calibration, vehicle)
        openings.extend(angles_of(face.rotation) for face in track.faces[:25:5] if face)


def dreyeve_ticks(path):
    """Lost eyes are no evidence of shut ones: briefly they are half a blink, and then unseen."""
    index, gaze, calibration = 0, (0, 0), Calibration(learned_s=60)
    for zone, run in groupby(rows_of(path), lambda row: row["gaze_zone"]):
        rows, gaze = list(run), GAZE_DEG.get(zone, gaze)
        look = Look(0, 0, *gaze, 1.0)
        if zone in ("blink_or_lost", ""):
            look = Look(0, 0, *gaze, 0.5) if zone and len(rows) <= 8 else Look(0, 0)
        for row in rows:
            index += 1
            vehicle = VehicleState(float(row["speed_kmh"]) if row["speed_kmh"] else None)
            yield Tick(index, np.zeros(1), bool(look), None, look, calibration, vehicle)


def false_warnings():
    drives = sorted((data_folder() / "drives/dreyeve").glob("*.csv.gz"))
    sources = {"Brain4Cars": [brain4cars_ticks()], "DR(eye)VE": map(dreyeve_ticks, drives)}
    for name, streams in sources.items():
        kinds, hours = Counter(), 0.0
        for ticks in map(list, streams):
            kinds.update(alert.kind for alert in assess(ticks)[0])
            hours += len(ticks) / 25 / 3600
        false = {kind: count for kind, count in kinds.items() if kind not in LOST_SENSES}
        yield {
            "data": name,
            "hours": hours,
            "false_per_hour": sum(false.values()) / hours,
            "false": false,
            "told_of_lost_tracking": {kind: kinds[kind] for kind in LOST_SENSES & set(kinds)},
        }


def drowsiness():
    """The share of 30-blink windows at the warning's level, from blink duration alone."""
    with np.load(data_folder() / "drowsiness_blinks.npz") as folds:
        for people, numbers in ("tuned on", TUNING_FOLDS), ("held out", (3, 4, 5)):
            windows = np.concatenate([folds[f"blinks_{k}"][..., 2] for k in numbers])
            labels = np.concatenate([folds[f"labels_{k}"].ravel() for k in numbers])
            # Short videos are padded with zeros.
            warned = np.array([blink_level(each[each != 0].tolist()) >= 1 for each in windows])
            states = {"alert": 0, "low_vigilance": 5, "drowsy": 10}
            shares = {state: warned[labels == label].mean() for state, label in states.items()}
            yield {"people": people, "windows": len(windows), **shares}
