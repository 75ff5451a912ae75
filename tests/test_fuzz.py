"""Every parser that the project wrote, and both ends of the link, on damaged copies of good input.

Each must read it or refuse it, in bounded time and memory. FOREGLANCE_FUZZ sets the tries.
"""

import os
import re
import time
import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cloud_aggregator.fleet.rounds import Rules
from driver_models.features.names import FEATURES
from fleet_link import topics
from fleet_link.messages import AlertReport, Heartbeat
from fleet_link.topics import Packet
from foreglance.errors import InputError
from tests.support.fleet import InProcessFleet, nudge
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


PARSERS = {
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
    "agent.toml": (
        load_config,
        'model = "~/m"\n[cabin]\nsource = "csi:0"\n[can]\nvehicle = "obd2"\n',
    ),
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
AWKWARD = [
    b"9" * 5000,
    b"-1",
    b"1e999",
    b"nan",
    b"\0",
    b"\r",
    b'"',
    b"[" * 2000,
    b" " * 3000,
    b"\xff",
    "²".encode(),
    b"\\u0000",
    b"",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 6), st.sampled_from(AWKWARD) | st.binary(max_size=3)
    ),
    max_size=3,
)


NUMBERS = [b"0", b"1", b"-1", b"2000", b"0.5", b"1e308", b"4611686018427387903", b"9" * 30, b"null"]
TRIES = int(os.environ.get("FOREGLANCE_FUZZ", "60"))


def edited(content, edits):
    for thousandths, length, patch in edits:
        at = thousandths * len(content) // 1000
        content = content[:at] + patch + content[at + length :]
    return content


@contextmanager
def capped():
    tracemalloc.start()
    started = time.process_time()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 200e6  # importing python-can takes 70
        assert time.process_time() - started < 5  # a guard against runaway patterns, not a timing
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=TRIES)
@given(edits=EDITS)
@example(edits=[])
@example(edits=[(600, 0, b"9" * 5000)])
@example(edits=[(160, 0, b"x")])
def test_a_damaged_file_is_read_or_named(tmp_path_factory, name, edits):
    parse, content = PARSERS[name][0], edited(PARSERS[name][1].encode(), edits)
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    with capped(), suppress(*[InputError] * bool(edits)):
        parse(path)


def test_a_damaged_message_stops_neither_end_and_no_later_round(tmp_path):
    fleet = InProcessFleet(
        tmp_path, Rules(1, 2, collect_alerts=True, repeat_rounds=10**6), {"a": 0.01, "b": 0.01}
    )
    heartbeat = Heartbeat(version="1", model="m", backend="b", faults=("x",), certificate_expires=1)
    heard = [
        Packet(topics.up("a", "heartbeat"), heartbeat.encode()),
        Packet(topics.up("a", "alert"), AlertReport(kind="k", level="warning").encode()),
    ]
    fleet.until_round(2, network=lambda packets: heard.extend(packets) or packets)
    kinds = list({each.topic: each for each in heard if "/b/" not in each.topic}.values())
    assert {each.kind for each in kinds} >= {"notice", "update", "chunk", "want", "receipt"}

    @settings(max_examples=5 * TRIES)
    @given(st.sampled_from(kinds), EDITS, st.integers(0, 99), st.sampled_from(NUMBERS))
    def deliver(packet, edits, place, number):
        current = b'"round":%d' % fleet.store.current().round
        parts = re.split(rb"(?<=[:\[,])(\d[\d.]*)", packet.payload.replace(b'"round":1', current))
        if len(parts) > 1:  # most edits break the JSON; another number reaches further in
            parts[1 + 2 * (place % (len(parts) // 2))] = number
        packet = Packet(packet.topic, edited(b"".join(parts), edits))
        with capped():
            if "/up/" in packet.topic:
                fleet.waiting.append(packet)
            else:
                fleet.vehicles["a"].client.step([packet], fleet.now)
            fleet.step()

    deliver()
    fleet.vehicles["a"].restart()
    fleet.join("c", nudge(0.01))
    fleet.until_round(fleet.store.current().round + 2)
    assert np.isfinite(fleet.moved(fleet.store.current().candidate.version))
