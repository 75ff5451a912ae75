import csv
import io

import numpy as np
import pytest

from foreglance.errors import InputError
from tests.support.programs import agent, printed_by
from vehicle_agent.cli import app
from vehicle_agent.sensors.can.dbc import Dbc


def signals(*arguments):
    rows = list(csv.DictReader(io.StringIO(printed_by(app, "signals", *arguments))))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}


@pytest.mark.parametrize(
    ("log", "dbc"), [("log.gz", "toyota_2024"), ("asc.gz", "toyota_2022"), ("blf", "toyota_2024")]
)
def test_the_rav4_has_its_known_speeds_in_every_format(data, log, dbc):
    can = data / "can"
    table = signals(
        can / f"toyota_rav4.{log}", "--dbc", can / f"{dbc}.dbc", "--speed", "SPEED.SPEED"
    )
    speeds = np.interp([10, 20, 30, 40, 50], table["t"], table["speed_kmh"])
    assert speeds == pytest.approx([72.8, 68.7, 62.0, 61.2, 65.6], abs=0.15)


def test_the_giulia_turns_left_twice_and_its_profile_makes_the_signs_agree(data):
    can = data / "can"
    table = signals(
        can / "alfa_giulia.log.gz", "--vehicle", "giulia", "--dbc", can / "fca_giorgio.dbc"
    )
    assert table["speed_kmh"].max() == pytest.approx(92, abs=0.5)
    for t in (85, 100):
        near = abs(table["t"] - t) < 4
        assert table["yaw_rate_deg_s"][near].mean() * 8 == pytest.approx(90, abs=15)
        assert table["steering_deg"][near].mean() > 30
    assert np.nanmax(table["left_signal"]) == 0


def test_a_speed_without_a_unit_is_asked_about(data):
    can = data / "can"
    options = (
        can / "alfa_giulia.log.gz",
        "--dbc",
        can / "fca_giorgio.dbc",
        "--speed",
        "ABS_6.VEHICLE_SPEED",
    )
    assert "--speed-unit" in agent("signals", *options, succeeds=False).stderr


def test_the_subaru_is_converted_from_metres_a_second(data):
    can = data / "can"
    table = signals(can / "subaru.log.gz", "--dbc", can / "subaru.dbc", "--speed", "ID_D1.SPEED")
    assert (table["speed_kmh"].min(), table["speed_kmh"].max()) == pytest.approx((0, 130), abs=0.5)


def test_obd2_speed_agrees_with_gnss(data):
    log = data / "can/obd2_gnss.MF4"
    obd = signals(log, "--vehicle", "obd2")
    gnss = signals(log, "--dbc", data / "can/canmod_gps.dbc", "--speed", "gnss_speed.Speed")
    assert (obd["speed_kmh"].min(), obd["speed_kmh"].max()) == (17, 88)
    assert abs(np.interp(gnss["t"], obd["t"], obd["speed_kmh"]) - gnss["speed_kmh"]).mean() < 1


@pytest.mark.parametrize("built_in", [True, False])
def test_j1939_is_matched_by_pgn(data, built_in):
    own = "--dbc", data / "can/j1939_demo.dbc", "--speed", "CCVS1.WheelBasedVehicleSpeed"
    table = signals(data / "can/j1939_parked.MF4", *(("--vehicle", "j1939") if built_in else own))
    assert len(table["t"]) == 1272
    assert not table["speed_kmh"].any()


def test_a_savvycan_export_is_read(data, tmp_path):
    log = data / "can/savvycan.csv.gz"
    with pytest.raises(InputError, match="SavvyCAN log carries"):
        signals(log, "--vehicle", "obd2")
    dbc = tmp_path / "car.dbc"
    dbc.write_text('BO_ 538 M: 8 X\n SG_ S : 8|8@1+ (1,0) [0|255] "km/h" X\n')
    assert signals(log, "--dbc", dbc, "--speed", "M.S")["speed_kmh"][0] == 0x36


def test_a_flaw_elsewhere_in_a_dbc_does_not_matter(data):
    assert Dbc(data / "can/toyota_2024.dbc").signal("kinematics.yaw_rate").unit == "deg/s"
