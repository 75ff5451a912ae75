"""A recorded drive is read by columns and predicted ahead, yet must decide as the unit did."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from driver_models.bundle import STARTER, Bundle
from driver_models.features.look import Look
from driver_models.features.names import FEATURES
from driver_models.features.neutral import Calibration
from driver_models.intention.predictor import Predictor
from foreglance.errors import InputError
from tests.support.programs import eventually
from vehicle_agent.advisor import Advisor
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives.layout import segments_of
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.replay import replay_drive
from vehicle_agent.drives.workers import map_ahead
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick

LOOKS = [Look(0, 0, 1, 2, 1)] * 3 + [Look(0, 0, None, None, 0), Look(50, 0), Look(0, -40), None]
VEHICLES = [
    VehicleState(),
    VehicleState(0, 9.5),
    VehicleState(80, 0, left_signal=True, left_blind_spot=True),
    VehicleState(80, 0.25, left_signal=False, right_signal=False),
]


def spells(random, choices):
    while True:
        yield from [choices[random.integers(len(choices))]] * random.integers(1, 200)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Three minutes in which all changes at odd moments, and what the unit made of each tick."""
    random, starter = np.random.default_rng(0), Predictor(Bundle.load(STARTER))
    looks, vehicles = spells(random, LOOKS), spells(random, VEHICLES)
    faults, activities = spells(random, [(), ("gnss", "map")]), spells(random, [None, "phoning"])
    features = random.uniform(-1, 1, (4501, len(FEATURES))).astype(np.float32).round(3)
    advisor, live = Advisor(None, driver="ann"), []
    for index in range(1, 4501):
        advisor.predictor = None if 1777 < index < 2111 else starter
        if index == 3210:
            advisor.settings = WarningSettings(long_glance_s=1.5)
        tick = Tick(index, features[index], True, 1.5, next(looks), Calibration(learned_s=60))
        tick.vehicle, tick.faults, tick.activity = next(vehicles), next(faults), next(activities)
        live.append(advisor.step(tick))
    recorder = Recorder(tmp_path_factory.mktemp("drives"), 10**8, "ann")
    for first in range(0, 4500, 1500):
        recorder.write(live[first : first + 1500])
    return recorder.drive, live


@pytest.fixture
def copied(recorded, tmp_path):
    return shutil.copytree(recorded[0], tmp_path / "drive")


@pytest.mark.parametrize("processes", [0, 1, 2])
def test_a_replay_equals_the_live_drive_at_every_tick(recorded, processes):
    drive, live = recorded
    replayed = list(replay_drive(drive, processes=processes).outcomes)
    assert len({alert.kind for each in live for alert in each.alerts}) >= 8
    for ours, theirs in zip(replayed, live, strict=True):
        assert replace(ours.tick, features=0) == replace(theirs.tick, features=0)
        assert (ours.prediction, ours.alerts) == (theirs.prediction, theirs.alerts)
        assert ours.assessment.drowsiness == theirs.assessment.drowsiness


def test_the_command_prints_the_live_predictions_and_loads_no_video_library(recorded):
    drive, live = recorded
    command = [sys.executable, "-X", "importtime", "-m", "vehicle_agent", "replay", drive]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    expected = [vars(each.prediction) for each in live if each.prediction]
    assert list(map(json.loads, ran.stdout.splitlines())) == expected
    assert {"ok", "speed_lost", "no_model"} <= {each["status"] for each in expected}
    assert not {"cv2", "av"} & {line.split()[-1] for line in ran.stderr.splitlines()}


@pytest.mark.parametrize(
    ("column", "cell"), [(0, "9001"), (0, ""), (4, "1,2"), (-2, ""), (-2, "1e")]
)
def test_a_damaged_cell_costs_its_row_and_not_the_history(recorded, copied, caplog, column, cell):
    log = segments_of(copied)[2] / "ticks.csv"
    rows = [line.split(",") for line in log.read_text().splitlines()]
    rows[1001][column] = cell
    log.write_text("".join(",".join(row) + "\r\n" for row in rows))
    outcomes = list(replay_drive(copied).outcomes)
    assert {*range(1, 4501)} - {each.tick.index for each in outcomes} == {4001}
    assert caplog.text.count("is damaged") == 1
    drowsiness = recorded[1][4010].assessment.drowsiness
    assert outcomes[4009].assessment.drowsiness == pytest.approx(drowsiness, abs=0.01)
    assert drowsiness > 0.5


def test_drowsiness_outlasts_the_segments_that_the_quota_deleted(recorded, copied):
    for segment in segments_of(copied)[:2]:
        shutil.rmtree(segment)
    replayed, live = list(replay_drive(copied).outcomes), recorded[1][3000:]
    levels = [[each.assessment.drowsiness for each in drive] for drive in (replayed, live)]
    assert levels[0] == pytest.approx(levels[1], abs=0.02)
    assert levels[0][0] > 0.5
    (segments_of(copied)[0] / "checkpoint.json").write_bytes(bytes(100))
    assert next(iter(replay_drive(copied).outcomes)).assessment.drowsiness < 0.1


def test_an_error_in_a_worker_reaches_the_caller_in_its_turn_and_ends_the_others(copied):
    (segments_of(copied)[1] / "ticks.csv").write_text("tick,model\n")
    times, before = [], set(multiprocessing.active_children())
    with pytest.raises(InputError, match=r"00001501/ticks\.csv: .* no column faults"):
        times.extend(each.t for each in replay_drive(copied, processes=2).predictions)
    assert times == list(range(1, 61))
    assert set(multiprocessing.active_children()) == before


def test_workers_end_when_their_results_are_no_longer_read():
    before = set(multiprocessing.active_children())
    results = map_ahead(bytes, [10**6] * 100, 2)
    assert len(next(results)) == 10**6
    del results
    eventually(lambda: set(multiprocessing.active_children()) <= before)


def test_a_killed_worker_is_an_error_and_not_a_short_drive():
    with pytest.raises(ChildProcessError):
        list(map_ahead(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1], 1))
