import gzip

import pytest

from foreglance.errors import InputError
from tests.support.programs import json_lines, printed_by
from tests.support.signals import saved, states_in, values_in
from vehicle_agent.cli import app

TORQUE = "GPS Time, Device Time, Longitude, Latitude,GPS Speed (Meters/second), Bearing,"
SAVED = {
    "clean": "t,speed_kmh\n0,36\n1.5,54\n",
    "exponents": "t,speed_kmh\n0E+00,3.6E+01\n1.5E+00,54\n",
    "German": "\ufeffDrive\r\n\r\nTime (s);Car Speed [km/h];Note\r\n10,0;36;a\r\n;;\r\n11,5;54,0;",
    "tabs": "speed_mps\ttime_ms\n10\t5000\n15\t6500",
    "ISO": '"Timestamp", "Speed in m/s"\n2024-05-01T10:00:59.5Z, 10\n2024-05-01T12:01:01+02:00, 15',
    "duration": "time,speed_kmh\n0:59:59,36\n1:00:00.5,54\n",
    "midnight": "time,speed_kmh\n23:59:59,36\n00:00:00.5,54\n",
    "slashes": "time,speed_kmh\n2024/02/29 23:59:59,36\n2024/03/01 00:00:00.5,54\n",
    "month first": "Date,speed_kmh\n3/5/2024 11:59:59 PM,36\n3/6/2024 12:00:00.5 AM,54\n",
    "day first": "time;speed_kmh\n05.03.2024 23:59:59;36\n06.03.2024 00:00:00,5;54\n",
    "date apart": "Date,Time,speed_kmh\n2024-03-05,10:00:00,36\n2024-03-05,10:00:01.5,54\n",
    "msec": "Time (msec),Vehicle Speed (km/h)\n0,36\n1500,54\n",
    "capitals": "timestampMs,latency_ms,GpsSpeed (km/h)\n0,9,36\n1500,9,54\n",
    "Polish": "Sample time (s);Prędkość (km/h)\n0;36\n1,5;54\n",
    "epoch ms": "timestamp,speed_kmh\n1709632800000,36\n1709632801500,54\n",
    "epoch ns": "time,speed_kmh\n1709632800000000000,36\n1709632801500000000,54\n",
    "date numbers": "time,speed_kmh\n45356.416666667,36\n45356.416684028,54\n",
    "units row": "time,speed\nms,m/s\n0,10\n1500,15\n",
    "OBDLink": "# StartTime = 03/05/2024 10:00:00.0000 AM\n"
    "Time (sec), Engine speed (rpm), Vehicle speed (km/h), Average speed (km/h)\n"
    "-0.4,900,36,20\n1.1,900,54,20\n",
    "Torque": f"{TORQUE}Speed (OBD)(km/h),Speed (GPS)(km/h),GPS vs OBD Speed difference(km/h)\n"
    "Tue Mar 05 10:00:00 GMT+01:00 2024,05-Okt.-2024 10:00:00.700,0.0,0.0,9,0.0,36,33,3\n"
    f"{TORQUE}Engine RPM(rpm),Speed (OBD)(km/h)\n"
    "Tue Mar 05 10:00:00 GMT+01:00 2024,05-Okt.-2024 10:00:02.200,11.1,48.1,14,90,900,54\n",
    "Torque without OBD": f"{TORQUE}Speed (OBD)(km/h)\n"
    "-,05-Mar-2024 10:00:00.0,11,48,10,0,-\n-,05-Mar-2024 10:00:01.5,11,48,15,0,-\n",
    "long": '"SECONDS";"PID";"VALUE";"UNITS";\n"9.0";"Speed (GPS)";"30";"km/h";\n'
    '"9.0";"Velocidad del vehículo";"36";"km/h";\n"9.7";"Average speed";"3";"km/h";\n'
    '"10.5";"Velocidad del vehículo";"54";"km/h";\n',
    "wide": 'time,"Engine RPM (rpm)","Vehicle speed (km/h)",\n'
    "10:00:00.000,,36,\n10:00:00.100,1500,,\n10:00:01.500,,54,\n",
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_csv_as_people_save_it_gives_the_clean_ones_speeds(tmp_path, kind, caplog):
    for content in (SAVED[kind], gzip.compress(SAVED[kind].encode())):
        assert values_in(saved(tmp_path, content)) == [(0, 36), (1.5, 54)]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,speed\n0,36\n", "--speed-unit"),
        ("time,front_speed_kmh,rear_speed_kmh\n0,36,35\n", "could each be the speed; choose"),
        ("time,Engine speed (rpm)\n0,900\n", "is the vehicle's speed"),
        ("elapsed,speed_kmh\n0.0,36\n500.0,36\n", "steps of 500: seconds or not"),
        ("Time (ticks),speed_kmh\n0,36\n2,36\n", "seconds or not"),
        ('time_ms,speed_kmh\n"1,000",36\n"1,500",36\n', "without the separator"),
        ("time,speed_kmh\ns,mph\n0,36\n", "--speed-unit"),
        ("time,speed_kmh\n1,36\n0,36\n", "time runs backwards"),
        ("time,speed_kmh\n0,1\n3,1\n1,1\n4,1\n2,1\n6,1\n5,1\n", "sort the rows"),
        ("time,speed_kmh\n0,36,5\n", "line 2: has more cells"),
        ("time,speed_kmh\n01/02/2024 10:00,36\n", "line 2"),
        ("time,speed_kmh\n01/02/2024 10:00:00,1\n01/05/2024 10:00:00,1\n", "the day or the month"),
        ("time,speed_kmh\n0,fast\n", "no row has a speed; passed over 1 impossible value"),
        ("time,speed_kmh\n", "no row has a speed"),
    ],
)
def test_a_doubtful_csv_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        values_in(saved(tmp_path, text))


def test_a_cut_off_gzip_file_is_named(tmp_path):
    rows = "".join(f"{t},{t % 97}\n" for t in range(3000))
    with pytest.raises(InputError, match="the gzip file is damaged"):
        values_in(saved(tmp_path, gzip.compress(f"t,speed_kmh\n{rows}".encode())[:-500]))


def test_options_choose_columns_signs_and_units(tmp_path):
    path = saved(tmp_path, "time,Front (mph),Rear,Gyro Z (rad/s)\n0,10,20,0.5\n")
    assert values_in(path, speed="front") == [(0, 16.09)]
    assert values_in(path, speed="Rear", speed_unit="m/s") == [(0, 72)]
    assert values_in(path, "yaw_rate_deg_s", yaw_rate="-Gyro Z") == [(0, -28.65)]
    with pytest.raises(InputError, match="no single column is called Raer; did you mean Rear"):
        values_in(path, speed="Raer")


def test_a_missing_speed_is_unknown(tmp_path):
    path = saved(tmp_path, "time,speed_mps,rpm\n0,10,900\n1,,900\n2,-1,900\n")
    assert values_in(path) == [(0, 36), (1, None), (2, None)]


def test_bad_cells_cost_only_themselves_and_are_counted_in_one_message(tmp_path, caplog):
    path = saved(
        tmp_path, "time,speed_kmh\n0,50\n1,6553.5\n2,#VALUE!\nnoon,50\n9004,50\n5,55\n6,56"
    )
    assert values_in(path) == [(0, 50), (1, None), (2, None), (5, 55), (6, 56)]
    (message,) = caplog.messages
    assert (
        "1 unreadable line (line 5), 1 impossible time (after 2.0 s), 2 impossible val" in message
    )


def test_a_slow_reading_holds_between_its_rows_but_not_through_an_outage(tmp_path):
    rows = (f"{t},900,{80 if t % 4 == 0 and not 12 < t < 28 else ''}\n" for t in range(40))
    path = saved(tmp_path, "time,rpm,speed (km/h)\n" + "".join(rows))
    assert [each.speed_kmh for each in states_in(path, [3, 11, 20, 31])] == [80, 80, None, 80]


def test_torque_keeps_gnss_beside_the_wheels_and_has_no_position_before_its_fix(tmp_path):
    before, after = states_in(saved(tmp_path, SAVED["Torque"]), [0, 1.5])
    assert (before.latitude_deg, before.heading_deg) == (None, None)
    assert (after.latitude_deg, after.longitude_deg, after.heading_deg) == (48.1, 11.1, 90)
    assert after.gnss_speed_kmh == pytest.approx(50.4)


def test_steering_gives_a_yaw_rate_and_positions_a_heading(tmp_path):
    text = "t,speed_kmh,steering_deg,lat,lon\n0,36,45,48,11\n1,36,45,47.9999,11\n"
    (state,) = states_in(saved(tmp_path, text), [1])
    assert (state.yaw_rate_deg_s, state.heading_deg) == pytest.approx((10, 180))


def test_the_table_that_signals_prints_replays_as_its_log_does(short_drive, tmp_path):
    log = "--can", short_drive / "can.log", "--vehicle", "synthetic"
    table = saved(tmp_path, printed_by(app, "signals", *log[1:]))
    times = [step / 25 for step in range(300)]
    from_log = states_in(log[1], times, vehicle="synthetic")
    for ours, theirs in zip(states_in(table, times), from_log, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs))
    printed_by(app, "replay", short_drive / "cabin.mp4", "--can", table, "--out", tmp_path / "out")
    kinds = [each["kind"] for each in json_lines(tmp_path / "out/alerts.jsonl")]
    assert "unsignalled_manoeuvre" in kinds
