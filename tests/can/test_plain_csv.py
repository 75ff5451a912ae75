import pytest

from foreglance.errors import InputError
from tests.support.programs import agent, json_lines
from vehicle_agent.commands.can_options import CanOptions


def speeds(tmp_path, text, **options):
    (tmp_path / "speed log é.csv").write_text(text, encoding="utf-8")
    _, readings = CanOptions(**options).read(tmp_path / "speed log é.csv")
    return [(each.t, each.value and round(each.value, 1)) for each in readings]


@pytest.mark.parametrize(
    "text",
    [
        "t,speed_kmh\n0,36\n1.5,54\n",
        "t,speed_kmh\n0E+00,3.6E+01\n1.5E+00,54\n",
        "\ufeffDrive\r\n\r\nTime (s);Car Speed [km/h];Note\r\n10,0;36;a\r\n;;\r\n11,5;54,0;\r\n",
        "speed_mps\ttime_ms\n10\t5000\n15\t6500",
        '"Timestamp", "Speed (MPH)"\n2024-05-01T10:00:59.5Z, 22.37\n2024-05-01T10:01:01Z, 33.55\n',
        "time,speed in m/s\n0:59:59,10\n1:00:00.5,15\n",
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_ones_speeds(tmp_path, text):
    assert speeds(tmp_path, text) == [(0, 36), (1.5, 54)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,speed\n0,36\n", "--speed-unit"),
        ("time,speed_kmh,gps_speed_kmh\n0,36,35\n", "could each be the speed"),
        ("time,speed_kmh\n0,36\n100,36\n", "time_ms"),
        ("time,speed_kmh\n1,36\n0,36\n", "line 3: time runs backwards"),
        ("time,speed_kmh\n0,36,5\n", "line 2 has more cells"),
        ("time,speed_kmh\n01/02/2024 10:00,36\n", "line 2"),
        ("time,speed_kmh\n5.,36\n", "'5.' is not seconds"),
        ("time,speed_kmh\n0,fast\n", "'fast' is no possible speed"),
        ("time,speed_kmh\n", "no row has a speed"),
    ],
)
def test_a_doubtful_csv_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        speeds(tmp_path, text)


def test_a_missing_speed_is_unknown_and_an_option_gives_the_unit(tmp_path):
    text = "time,speed\n0,10\n1,\n2,-1\n"
    assert speeds(tmp_path, text, speed_unit="m/s") == [(0, 36), (1, None), (2, None)]


def test_the_table_that_signals_prints_replays_as_its_log_does(short_drive, tmp_path):
    log = "--can", short_drive / "can.log", "--vehicle", "synthetic"
    (tmp_path / "signals.csv").write_text(agent("signals", *log[1:]).stdout)
    for name, options in (("log", log), ("csv", ("--can", tmp_path / "signals.csv"))):
        agent("replay", short_drive / "cabin.mp4", *options, "--out", tmp_path / name)
    from_log, from_csv = (json_lines(tmp_path / name / "alerts.jsonl") for name in ("log", "csv"))
    assert [each["kind"] for each in from_csv] == [each["kind"] for each in from_log]
    assert "unsignalled_manoeuvre" in [each["kind"] for each in from_csv]
