"""Every reader of a user's file, on damaged copies of good input: it reads each, or refuses it."""

import numpy as np
import pytest

from driver_models.features.names import FEATURES
from tests.support.fuzzing import assert_each_is_read_or_refused, damaged_copies, spliced
from vehicle_agent.commands.can_options import CanOptions
from vehicle_agent.drives.tick_log import HEADER, tick_row
from vehicle_agent.drives.tick_reader import read_table
from vehicle_agent.extraction.annotations import read_annotations
from vehicle_agent.extraction.challenge import read_submission, video_ids
from vehicle_agent.live.config import load_config
from vehicle_agent.sensors.can.dbc import Dbc
from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.can.profile import BUILT_IN, choose_profile
from vehicle_agent.sensors.can.survey import survey_of
from vehicle_agent.tick import Tick


def log(path):
    return list(CanOptions("synthetic").read(path)[1])


def dbc(path):
    return Decoder(choose_profile("obd2", path)).decode(0, 0x7E8, bytes([3, 0x41, 13, 50]))


def survey(path):
    (log := path.with_suffix(".log")).write_text("(1.0) can0 7E8#03410D32\n")
    return survey_of(LogFile(log), Dbc(path), "")


def profile(path):
    return Decoder(choose_profile(str(path), BUILT_IN / "synthetic.dbc"))


AGENT_TOML = """\
model = "~/m"
driver = "ann"
cabin = {source = "csi:0", width = 640}
can = {vehicle = "obd2", bitrate = 500000}
recording = {video = "warnings", keep_days = 30}
[warnings]
microsleep_s = 1.5
enabled = {"long_glance" = false}
[distraction.classes]
phoning = {limit = 0.01}
"reading" = {looks_like = ["a driver reading"], unlike = "a driver", risk = "serious"}
"""
PARSERS = {
    "old.trc": (log, ";$FILEVERSION=1.1\n1) 0.0 Rx 0100 2 88 13\n2) 500.0 Rx 0100 2 70 17\n"),
    "new.trc": (
        log,
        ";$FILEVERSION=2.1\n;$STARTTIME=39878.67\n;$COLUMNS=N,O,T,B,I,d,R,L,D\n"
        "1 0.0 DT 1 0100 Rx - 2 88 13\n2 500.0 FD 1 0100 Rx - 2 70 17\n",
    ),
    "fd.asc": (
        log,
        "date Tue Mar 05 10:00:00.000 2024\nbase dec timestamps absolute\n"
        " 0.5 1 256 Rx d 2 136 19\n 0.6 CANFD 1 Rx 256 1 0 2 2 112 23\n",
    ),
    "fixes.nmea": (
        log,
        "".join(f"$GPGGA,10000{s},4800.0{s},N,01100.0,E,1,08,0.9,5,M,4,M,,\n" for s in range(4)),
    ),
    "positions.gpx": (
        log,
        '<gpx version="1.1"><trk><trkseg>'
        + "".join(
            f'<trkpt lat="48.000{s}" lon="11"><time>2024-03-05T10:00:0{s}Z</time></trkpt>'
            for s in range(4)
        )
        + "</trkseg></trk></gpx>",
    ),
    "candump.log": (log, "(1.0) can0 100#1027000001\n(1.5) can0 100##01027000001\n"),
    "terminal.log": (log, " (1.0)  can0  100   [5]  10 27 00 00 01\n"),
    "vector.asc": (log, "base hex timestamps relative\n 0.5 1 100 Rx d 5 10 27 00 00 01\n"),
    "savvy.csv": (
        log,
        "Time Stamp,ID,Extended,Dir,Bus,LEN\n100,00000100,false,Rx,0,5,10,27,00,00,01\n",
    ),
    "plain.csv": (log, "time,speed_kmh,left_signal\n0,10.5,1\n0:01,11,0\n"),
    "dated.csv": (log, "time;speed_kmh\n2024-05-01T10:00:59.5Z;10,5\n2024-05-01 10:01:00;11\n"),
    "long.csv": (log, "SECONDS;PID;VALUE;UNITS\n1;Speed;5;mph\n2;RPM;9;rpm\n3;Speed;6;mph\n"),
    "track.nmea": (log, "$GPRMC,100000,A,4800.0,N,01100.0,E,27.0,90.0,050324,,\n" * 2),
    "track.gpx": (
        log,
        '<gpx version="1.0"><trk><trkseg><trkpt lat="1" lon="2"><time>2024-03-05T10:00:00Z</time>'
        "<speed>9</speed></trkpt></trkseg></trk></gpx>",
    ),
    "car.dbc": (dbc, (BUILT_IN / "obd2.dbc").read_text()),
    "surveyed.dbc": (survey, (BUILT_IN / "obd2.dbc").read_text()),
    "car.toml": (profile, (BUILT_IN / "synthetic.toml").read_text()),
    "agent.toml": (load_config, AGENT_TOML),
    "ticks.csv": (
        lambda path: list(read_table(path).ticks()),
        HEADER + tick_row(Tick(1, np.zeros(len(FEATURES))), "0" * 8),
    ),
    "labels.csv": (
        read_annotations,
        "Filename,Start Time,End Time,Label\na_1,0:00:01,0:00:09,3\n,10,20,safe\n",
    ),
    "video_ids.csv": (lambda path: video_ids(path, []), "video_id,video_files\n1,a.MP4,b.MP4\n"),
    "submission.txt": (read_submission, "1 3 2 8\n1 4 10 20\n"),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file_is_read_or_named(tmp_path, name):
    parse, content = PARSERS[name][0], PARSERS[name][1].encode()

    def read(content):
        (tmp_path / name).write_bytes(content)
        parse(tmp_path / name)

    read(content)
    long_number = spliced(content, len(content) * 60 // 100, 0, b"9" * 5000)
    stray_letter = spliced(content, len(content) * 16 // 100, 0, b"x")
    assert_each_is_read_or_refused(read, [long_number, stray_letter, *damaged_copies(content)])
