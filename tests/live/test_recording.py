from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driver_models.bundle import STARTER, Bundle
from driver_models.features.look import Look
from driver_models.features.names import FEATURES
from foreglance.errors import InputError
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.policy import AlertPolicy
from vehicle_agent.drives.layout import segments_of
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.replay import replay_drive
from vehicle_agent.drives.tick_log import COLUMNS, HEADER, tick_row
from vehicle_agent.drives.tick_reader import read_table
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick


def quiet():
    return AlertPolicy().step(Tick(2, None), None)


@cache
def features_of(seed):
    return np.random.default_rng(seed).uniform(-2, 2, len(FEATURES)).astype(np.float32).round(4)


def tick_at(index, seed=0):
    vehicle = VehicleState(50.5, left_signal=True, right_signal=False, latitude_deg=48.1234567)
    return Tick(
        index,
        features_of(seed),
        True,
        -3.5,
        Look(1, 2, None, None, 0.5),
        vehicle=vehicle,
        faults=("gnss", "map"),
    )


@given(st.integers(0, 999), st.integers(0, 1500), st.sampled_from(["", "\0" * 40 + "\n"]))
def test_a_log_cut_anywhere_gives_whole_ticks_exactly(tmp_path_factory, seed, cut, debris):
    ticks = [tick_at(index, seed + index) for index in range(1, 4)]
    text = (HEADER + "".join(tick_row(tick, "0a1b2c3d") for tick in ticks))[: len(HEADER) + cut]
    path = tmp_path_factory.getbasetemp() / "ticks.csv"
    path.write_text(text + debris)
    found = list(read_table(path).ticks())
    assert len(found) == text.count("\n") - 1
    for read, written in zip(found, ticks, strict=False):
        assert np.array_equal(read.features, written.features)
        assert replace(read, features=0) == replace(written, features=0)


def record(folder, minutes, warning_minute=None, quota_bytes=4_400_000):
    recorder, bundle = Recorder(folder, quota_bytes, "default"), Bundle.load(STARTER)
    calm = quiet()
    for minute in range(minutes):
        ticks = [tick_at(1500 * minute + k) for k in range(1, 1501)]
        outcomes = [Outcome(tick, bundle, None, calm) for tick in ticks]
        if minute == warning_minute:
            alert = Alert.of(60 * minute, "eyes_closed", "Eyes closed")
            outcomes[0].assessment = replace(calm, alerts=[alert])
        recorder.write(outcomes)
    return recorder.segment.parent


def test_the_quota_deletes_the_oldest_first_and_those_around_a_warning_last(tmp_path):
    old = record(tmp_path, 2)
    drive = record(tmp_path, 14, warning_minute=2)
    minutes = [int(segment.name) // 1500 for segment in segments_of(drive)]
    assert not old.exists()
    assert minutes == [1, 2, 3, *range(minutes[3], 14)]
    assert minutes[3] > 4
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= 4_400_000
    assert sum(each.prediction is not None for each in replay_drive(drive).outcomes) == 60 * len(
        minutes
    )


def test_a_unit_that_has_run_for_seven_weeks_still_replays_in_order(tmp_path):
    recorder, indices = Recorder(tmp_path, 10**8, "ann"), [10**8 - 1500, 10**8]
    for index in indices:
        recorder.write([Outcome(tick_at(index), None, None, quiet())])
    assert [each.tick.index for each in replay_drive(recorder.drive).outcomes] == indices


def test_a_folder_of_drives_is_explained(tmp_path):
    record(tmp_path, 1)
    with pytest.raises(InputError, match=r"choose one, such as .*drive-000001"):
        replay_drive(tmp_path)


def test_a_quota_full_of_old_warnings_leaves_room_for_todays_drive(tmp_path):
    for segment in segments_of(record(tmp_path, 10)):
        (segment / "has-warning").touch()
    assert len(segments_of(record(tmp_path, 3))) == 3
    assert segments_of(tmp_path / "drive-000001")[-1].name == "00013501"


def test_the_smallest_quota_keeps_the_minute_before_a_warning(tmp_path):
    drive = record(tmp_path, 3, quota_bytes=1)
    assert [segment.name for segment in segments_of(drive)] == ["00001501", "00003001"]


def test_columns_may_be_added_dropped_and_moved(tmp_path):
    cells = dict(zip(COLUMNS, tick_row(tick_at(7), "none").strip().split(","), strict=True))
    del cells["vehicle.left_signal"], cells["camera_yaw_deg"]
    cells = dict(reversed((cells | {"look.from_the_future": "1"}).items()))
    (tmp_path / "ticks.csv").write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    table = read_table(tmp_path / "ticks.csv")
    (tick,), (model,) = table.ticks(), table.models
    assert (tick.index, model, tick.look) == (7, "none", tick_at(7).look)
    assert (tick.vehicle.speed_kmh, tick.vehicle.left_signal) == (50.5, None)
    assert np.array_equal(tick.features, tick_at(7).features)


@pytest.mark.parametrize("start", [0, 40_960])
def test_a_block_of_nul_bytes_costs_only_its_own_rows(tmp_path, caplog, start):
    drive = record(tmp_path, 1)
    with (segments_of(drive)[0] / "ticks.csv").open("r+b") as log:
        log.seek(start)
        log.write(bytes(4096))
    indexes = [each.tick.index for each in replay_drive(drive).outcomes]
    assert 1480 < len(indexes) < 1500 and indexes[-1] == 1500
    assert "ticks.csv is damaged" in caplog.text


@pytest.mark.parametrize("content", [b"", bytes(300)])
@pytest.mark.parametrize("name", ["manifest.json", "models/*/model.onnx", "models/*/manifest.json"])
def test_a_blank_manifest_or_model_is_named_and_the_drive_replays(tmp_path, caplog, name, content):
    drive = record(tmp_path, 1)
    (path,) = drive.glob(name)
    path.write_bytes(content)
    assert len(list(replay_drive(drive).outcomes)) == 1500
    assert str(path) in caplog.text
