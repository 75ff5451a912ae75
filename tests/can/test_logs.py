import gzip
import io
import struct
from unittest import mock

import can
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreglance.errors import InputError
from tests.support.programs import agent
from vehicle_agent.sensors.can import text_logs
from vehicle_agent.sensors.can.dbc import EXTENDED
from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.can.logs import read_log
from vehicle_agent.sensors.can.profile import choose_profile
from vehicle_agent.sensors.vehicle import LatestReadings

SPEEDS = [(round(0.1 * step, 1), float(step % 200)) for step in range(1, 4000)]


def write(path, speeds=SPEEDS, fd=False):
    """With python-can's own writers, after a first frame that is not ours."""
    with can.Logger(path) as log:
        log(can.Message(1700000000.0, 0x18FEF100, data=b"\1", channel=0))
        for t, speed in speeds:
            data = struct.pack("<HhB", int(speed * 100), 0, 0)
            log(can.Message(1700000000.0 + t, 0x100, False, data=data, channel=0, is_fd=fd))
    return path


def speeds_in(path, channel=None):
    readings = read_log(LogFile(path), Decoder(choose_profile("synthetic", channel=channel)))
    return [
        (round(each.t, 3), round(each.value, 2)) for each in readings if each.field == "speed_kmh"
    ]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("suffix", ["log", "asc", "blf", "trc", "mf4"])
def test_every_format_gives_the_same_readings_whatever_the_name(tmp_path, suffix, zipped):
    content = write(tmp_path / f"drive.{suffix}").read_bytes()
    (tmp_path / "DRIVE ü.TXT").write_bytes(gzip.compress(content) if zipped else content)
    assert speeds_in(tmp_path / "DRIVE ü.TXT") == SPEEDS


@pytest.mark.parametrize("suffix", ["log", "asc"])
def test_can_fd_frames_are_read(tmp_path, suffix):
    assert speeds_in(write(tmp_path / f"drive.{suffix}", fd=True)) == SPEEDS


@pytest.mark.parametrize("name", ["drive.log", "drive.asc", "drive.blf", "drive.log.gz"])
def test_a_cut_off_log_gives_its_readings_up_to_the_cut(tmp_path, name):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    found = speeds_in(path)
    assert len(found) > 1000
    assert found == SPEEDS[: len(found)]


@pytest.mark.parametrize(
    "text",
    [
        "My drive\r\n\r\n(5.0) can0 100#8813000000\r\n\r\n(5.5) can0 100#7017000000",
        "\ufeff(5,0) can0 100#8813000000 R\n(5,5) can0 100#7017000000 R\n",
        " (5.0)  can0  100   [5]  88 13 00 00 00\n (5.5)  can0  100   [5]  70 17 00 00 00\n",
        "base dec timestamps absolute\n 1.0 1 256 Rx d 2 136 19\n"
        " 1.5 1 256 Rx d 2 112 23 Length = 9\n",
        "base hex timestamps relative\n 1.0 1 100 Rx d 2 88 13\n"
        " 0.2 1 ErrorFrame\n 0.3 1 100 Rx d 2 70 17\n",
        '"Time Stamp","ID"\n"0","100","false","Rx.","0","2","88","13"\n'
        "500000, 100, false, Rx, 0, 2, 70, 17\n",
        "Time Stamp;ID;Extended;Dir;Bus;LEN\n0;00000100;FALSE;Rx;0;2;88;13\n"
        "500000;00000100;FALSE;Rx;0;2;70;17\n",
    ],
)
def test_logs_as_people_and_tools_really_save_them(tmp_path, text):
    (tmp_path / "log").write_bytes(text.encode())
    assert speeds_in(tmp_path / "log") == [(0, 50), (0.5, 60)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello\n", "not a CAN log"),
        (b"(1.0) can0 123#00\n", r"valid CAR.SPEED \(id 0x100\)"),
        (b"(9.0) can0 100#0000\n(1.0) can0 100#0000\n", "time runs backwards"),
        (b"Time Stamp,ID,Extended\n1.2E+05,100,FALSE,Rx,0,1,8\n", "a spreadsheet"),
        (b"LOGG123", "BLF log is cut off or damaged"),
        (b"\x1f\x8bnonsense", "gzip file is damaged"),
    ],
)
def test_an_unusable_log_is_explained(tmp_path, content, message):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=message):
        speeds_in(tmp_path / "log")


def test_two_buses_that_disagree_need_a_channel(tmp_path):
    lines = (f"({t}.0) can0 100#8813\n({t}.1) can1 100#0000\n" for t in range(20))
    (tmp_path / "log").write_text("".join(lines))
    with pytest.raises(InputError, match="choose one with --channel"):
        speeds_in(tmp_path / "log")
    assert {speed for _, speed in speeds_in(tmp_path / "log", "can1")} == {0}


@given(
    st.lists(
        st.sampled_from([*"()#.,;[] \n\r\0xdR", "100", "can0", "1.5", "FF", "Rx", "true"]),
        max_size=60,
    )
)
def test_garbage_between_frames_never_loses_the_frame_before_it(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "garbage.log"
    path.write_text("(1.0) can0 100#8813\n" + "".join(pieces))
    assert speeds_in(path)[0] == (0, 50)


def test_a_stale_speed_becomes_unknown(tmp_path):
    latest = LatestReadings()
    for reading in read_log(
        LogFile(write(tmp_path / "drive.log", [(1, 50)])), Decoder(choose_profile("synthetic"))
    ):
        latest.add(reading)
    assert latest.at(2).speed_kmh == 50
    assert latest.at(3).speed_kmh is None


def test_a_cut_off_mf4_gives_one_line(tmp_path):
    path = write(tmp_path / "drive.mf4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = agent("signals", path, "--vehicle", "synthetic", succeeds=False)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert "drive.mf4: the MF4 log is cut off or damaged" in line


LINES = {
    "candump": "({k}.0) vxcan{bus} {id:03X}#0102",
    "candump fd": "({k}.0)\tcan{bus}\t{id:08X}##10102",
    "under a system's log": "May  1 10:00:{k} unit candump[7]: ({k}.0) can{bus} {id:03X}#0102",
    "terminal": " ({k}.0)  can{bus}  {id:03X}   [2]  01 02",
    "terminal -x": " ({k}.0)  can{bus}  RX - -  {id:03X}   [2]  01 02",
    "asc": "  {k}.0 {bus}  {id:X}x      Rx   d 2 01 02",
    "asc fd": "  {k}.0 CANFD {bus} Rx {id:x} name 1 0 2 2 01 02",
    "asc decimal": "{k},0 {bus} {id}x Rx d 2 1 2",
    "savvycan": "{k}000000;{id:08X};true;Rx;{bus};2;01;02",
}


@pytest.mark.parametrize("style", LINES)
@given(st.lists(st.sampled_from([0x100, 0x101, 0x5, 0x18FEF100, "a #", ""])), st.integers(80, 300))
def test_sifting_loses_no_wanted_frame_wherever_a_block_ends(style, ids, block_bytes):
    ids = [0x100, *ids]
    lines = [
        each if isinstance(each, str) else LINES[style].format(k=k, bus=k % 2, id=each)
        for k, each in enumerate(ids)
    ]
    content = "\n".join(["base dec" * ("decimal" in style), *lines]).encode()
    with mock.patch.object(text_logs, "_BLOCK_BYTES", block_bytes):
        frames = text_logs.text_frames(
            io.BytesIO(content), content, lambda id_: id_ & ~EXTENDED != 0x101
        )
        found = [(round(each.t), each.frame_id & ~EXTENDED, each.data) for each in frames]
    assert found == [
        (k, id_, b"\1\2") for k, id_ in enumerate(ids) if id_ not in (0x101, "a #", "")
    ]
