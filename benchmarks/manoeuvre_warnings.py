"""The three manoeuvre warnings on real drives, with whatever a data set lacks made up.

UAH-DriveSet has a real lane and yaw rate. DR(eye)VE has real gaze and a real course.
"""

from collections import Counter
from math import isnan

import numpy as np

from benchmarks.common import data_folder
from benchmarks.manoeuvres import EARLY_S, drives_of
from driver_models.bundle import STARTER, Bundle
from driver_models.datasets.dreyeve import read_dreyeve
from driver_models.features.look import Look
from driver_models.features.names import group_columns
from driver_models.features.neutral import Calibration
from driver_models.features.scales import ANGLE_SCALE_DEG
from driver_models.intention.predictor import Predictor
from foreglance.console import print_table
from vehicle_agent.advisor import Advisor
from vehicle_agent.alerts.policy import AlertPolicy
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick

KINDS = "blind_spot", "unchecked_manoeuvre", "unsignalled_manoeuvre", "drift"
AHEAD, ASLEEP = Look(0, 0, 0, 0, 1), Look(0, 0, None, None, 0)
LOOKS = {0: AHEAD, 1: Look(20, 0, 45, -8, 1), -1: Look(-20, 0, -45, -8, 1)}
CALIBRATED = Calibration(learned_s=60)


def sides(drive, from_s, to_s):
    """For each tick, 1 or -1 if it lies so near a manoeuvre to the left or right, and else 0."""
    signs = np.zeros(len(drive.motions), int)
    for kind, start_s, end_s in drive.events:
        span = slice(max(round(25 * (start_s + from_s)), 0), max(round(25 * (end_s + to_s)), 0))
        signs[span] = 1 if kind.startswith("left") else -1
    return signs


def ticks_of(drive, looks, signals, features=None):
    """A vehicle sits in each blind spot for five seconds of every minute."""
    rows = zip(drive.motions.tolist(), looks, signals.tolist(), strict=True)
    for index, (row, look, signal) in enumerate(rows):
        speed, yaw_rate, heading, _, offset, width = (None if isnan(each) else each for each in row)
        second = index // 25 % 60
        vehicle = VehicleState(
            *(speed, yaw_rate, None, signal > 0, signal < 0, second < 5, 30 <= second < 35),
            heading_deg=heading,
            lane_offset_m=offset,
            lane_width_m=width,
        )
        row = None if features is None else features[index]
        yield Tick(index + 1, row, look is not None, 0, look, CALIBRATED, vehicle)


def on_uah(drive, driver, predicted):
    """A prediction comes 5 to 2 s before each crossing, and falsely every three minutes."""
    looks = [LOOKS[each] for each in (driver == "careful") * sides(drive, -4, -3)]
    if driver == "asleep":
        looks = [ASLEEP if each else AHEAD for each in sides(drive, -3, 0)]
    signs = sides(drive, -5, -2)
    for count, index in enumerate(range(0, len(signs), 180 * 25)):
        second = index + count * 7 % 60 * 25
        signs[second : second + 50] = (-1) ** count
    intents = np.array(["straight", "left_lane_change", "right_lane_change"])[signs * predicted]
    policy = AlertPolicy()
    for tick in ticks_of(drive, looks, (driver == "careful") * sides(drive, -3, 1)):
        intent = None if tick.index % 25 else str(intents[tick.index - 1])
        yield from policy.step(tick, intent).alerts


def on_dreyeve(drive, features, signals, predictor):
    """Each labelled lane change gets a steady crossing, which takes at least three seconds."""
    motions = drive.motions.copy()
    t, lanes = np.arange(len(motions)) / 25, np.zeros(len(motions))
    for kind, start_s, end_s in drive.events:
        if kind.endswith("lane_change"):
            progress = np.interp(t, [start_s, max(end_s, start_s + 3)], [0, 1])
            lanes += progress if kind.startswith("left") else -progress
    motions[:, 4] = 3.5 * ((lanes + 0.5) % 1 - 0.5)
    gazes = features[: len(t), group_columns("gaze")]
    angles = (2 * ANGLE_SCALE_DEG * np.arctanh(gazes[:, :2] / 2)).tolist()
    looks = [
        Look(0, 0, *at, 1) if known else None for at, known in zip(angles, gazes[:, 2], strict=True)
    ]
    drive, advisor = drive._replace(motions=motions), Advisor(predictor)
    for tick in ticks_of(drive, looks, signals * sides(drive, -2, 0), features):
        yield from advisor.step(tick).alerts


def sounds_of(alerts):
    return [
        (each.t, each.side, "drift" if each.message.startswith("Drifting") else each.kind)
        for each in alerts
        if each.kind in KINDS and each.level == "warning"
    ]


def row(case, drives, sounds, name, early_s):
    """The share of manoeuvres that each kind sounded for, and how often one sounded for none."""
    counts, hours = Counter(), sum(len(drive.motions) for drive in drives) / 25 / 3600
    for drive, heard in zip(drives, sounds, strict=True):
        others = set(heard)
        for kind, start_s, end_s in drive.events:
            own = [s for s in heard if kind.startswith(s[1]) and start_s - 5 <= s[0] <= end_s + 1]
            others -= set(own)
            if kind.partition("_")[2] == name and kind != "u_turn":
                counts.update({"manoeuvres", *(s[2] for s in own if s[0] <= end_s - early_s)})
        counts["other blind"] += sum(kind == "blind_spot" for _, _, kind in others)
        counts["other"] += len({t for t, _, kind in others if kind != "blind_spot"})
    return (
        {"case": case, "manoeuvres": counts["manoeuvres"]}
        | {kind.partition("_")[0]: counts[kind] / counts["manoeuvres"] for kind in KINDS}
        | {"other_blind_spot_per_hour": counts["other blind"] / hours}
        | {"other_per_hour": counts["other"] / hours}
    )


def uah_rows():
    uah = list(drives_of("uah"))
    no_lane = [drive.without("offset_m") for drive in uah]
    for case, (drives, driver, predicted) in {
        "careful": (uah, "careful", False),
        "careful, predicted": (uah, "careful", True),
        "careless": (uah, "careless", False),
        "careless, predicted": (uah, "careless", True),
        "careless, predicted, no lane": (no_lane, "careless", True),
        "asleep": (uah, "asleep", False),
    }.items():
        sounds = [sounds_of(on_uah(drive, driver, predicted)) for drive in drives]
        yield row(f"UAH, {case}", drives, sounds, "lane_change", EARLY_S)


def dreyeve_rows():
    drives, streams = list(drives_of("dreyeve")), read_dreyeve(data_folder() / "drives/dreyeve")
    starter = Predictor(Bundle.load(STARTER))
    for case, (signals, predictor) in {
        "unsignalled, no model": (False, None),
        "unsignalled, starter": (False, starter),
        "signalled, starter": (True, starter),
    }.items():
        sounds = [
            sounds_of(on_dreyeve(drive, stream.features, signals, predictor))
            for drive, stream in zip(drives, streams, strict=True)
        ]
        for name in "lane_change", "turn":
            yield row(f"DR(eye)VE, {name}, {case}", drives, sounds, name, -1)


def main():
    print_table([*uah_rows(), *dreyeve_rows()])


if __name__ == "__main__":
    main()
