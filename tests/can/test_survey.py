import json

import pytest

from foreglance.errors import InputError
from tests.support.programs import printed_by
from vehicle_agent.cli import app
from vehicle_agent.sensors.can.profile import BUILT_IN


def surveyed(log, dbc, *options):
    rows = json.loads(printed_by(app, "survey", log, "--dbc", dbc, "--json", *options))
    return {row["signal"]: row for row in rows}


def test_a_fitter_finds_a_real_cars_speed_among_signals_of_that_name(data):
    rows = surveyed(data / "can/alfa_giulia.log.gz", data / "can/fca_giorgio.dbc", "--match=Speed")
    assert all("SPEED" in name for name in rows)
    assert rows["ABS_6.VEHICLE_SPEED"]["highest"] == pytest.approx(92 / 3.6, abs=0.2)
    assert rows["NEW_MSG_11C.VEHICLE_SPEED"]["raw_values"] == [0]  # named so, but never moves


def test_every_page_of_a_multiplexed_message_is_seen_and_a_damaged_signal_hides_none(tmp_path):
    (tmp_path / "car.dbc").write_text(
        'BO_ 1 M: 2 X\n SG_ PAGE M : 0|8@1+ (1,0) [0|0] "" X\n SG_ BROKEN : 9|\n'
        ' SG_ A m0 : 8|8@1+ (1,0) [0|0] "" X\n SG_ B m1 : 8|8@1+ (2,0) [0|0] "°" X\n',
        encoding="cp1252",
    )
    (tmp_path / "log").write_text("(1.00) can0 001#0005\n(1.01) can0 001#0107\n")
    rows = surveyed(tmp_path / "log", tmp_path / "car.dbc")
    found = [(name, row["highest"], row["unit"]) for name, row in rows.items()]
    assert found == [("M.A", 5, ""), ("M.B", 14, "°"), ("M.PAGE", 1, "")]


def test_another_cars_dbc_is_named(tmp_path):
    (tmp_path / "log").write_text("(1.00) can0 100#8813\n")
    with pytest.raises(InputError, match="carries no signal of"):
        surveyed(tmp_path / "log", BUILT_IN / "obd2.dbc")
