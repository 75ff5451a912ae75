"""Every parser that the project wrote, on damaged copies of a good file: it reads it, or raises
InputError, in bounded time and memory. FOREGLANCE_FUZZ sets the number of tries."""

import os
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from driver_models.features.names import FEATURES
from foreglance.errors import InputError
from vehicle_agent.commands.can_options import CanOptions
from vehicle_agent.drives.tick_log import HEADER, read_ticks, tick_row
from vehicle_agent.extraction.annotations import read_annotations
from vehicle_agent.extraction.challenge import read_submission, video_ids
from vehicle_agent.live.config import load_config
from vehicle_agent.sensors.can.profile import BUILT_IN
from vehicle_agent.tick import Tick


def log(path):
    return list(CanOptions("synthetic").read(path)[1])


def dbc(path):
    return CanOptions("obd2", path)._decoder().decode(0, 0x7E8, bytes([3, 0x41, 13, 50]))


def profile(path):
    return CanOptions(str(path), BUILT_IN / "synthetic.dbc")._decoder()


PARSERS = {
    "candump.log": (log, "(1.0) can0 100#1027000001\n(1.5) can0 100##01027000001\n"),
    "terminal.log": (log, " (1.0)  can0  100   [5]  10 27 00 00 01\n"),
    "vector.asc": (log, "base hex timestamps relative\n 0.5 1 100 Rx d 5 10 27 00 00 01\n"),
    "savvy.csv": (log, "Time Stamp,ID\n100,00000100,false,Rx,0,5,10,27,00,00,01\n"),
    "plain.csv": (log, "time,speed_kmh,left_signal\n0,10.5,1\n0:01,11,0\n"),
    "dated.csv": (log, "time;speed_kmh\n2024-05-01T10:00:59.5Z;10,5\n2024-05-01 10:01:00;11\n"),
    "car.dbc": (dbc, (BUILT_IN / "obd2.dbc").read_text()),
    "car.toml": (profile, (BUILT_IN / "synthetic.toml").read_text()),
    "agent.toml": (
        load_config,
        'model = "~/m"\n[cabin]\nsource = "csi:0"\n[can]\nvehicle = "obd2"\n',
    ),
    "ticks.csv": (
        lambda path: list(read_ticks(path)),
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


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=int(os.environ.get("FOREGLANCE_FUZZ", "60")))
@given(edits=EDITS)
@example(edits=[])
@example(edits=[(600, 0, b"9" * 5000)])
@example(edits=[(160, 0, b"x")])
def test_a_damaged_file_is_read_or_named(tmp_path_factory, name, edits):
    parse, content = PARSERS[name][0], PARSERS[name][1].encode()
    for thousandths, length, patch in edits:
        at = thousandths * len(content) // 1000
        content = content[:at] + patch + content[at + length :]
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    tracemalloc.start()
    started = time.process_time()
    try:
        with suppress(*[InputError] * bool(edits)):
            parse(path)
        assert tracemalloc.get_traced_memory()[1] < 200e6  # importing python-can takes 70
        assert time.process_time() - started < 5  # a guard against runaway patterns, not a timing
    finally:
        tracemalloc.stop()
