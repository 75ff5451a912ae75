import gzip
import io
import struct

import can
import pytest
from cantools import logreader
from hypothesis import given
from hypothesis import strategies as st

from foreglance.errors import InputError
from tests.support.programs import agent
from tests.support.signals import saved, states_in, values_in
from vehicle_agent.sensors.can.frames import EXTENDED, frame_of
from vehicle_agent.sensors.can.log_file import LogFile

SPEEDS = [(round(0.1 * step, 1), float(step % 200)) for step in range(1, 4000)]


def write(path, speeds=SPEEDS):
    """With python-can's own writers, after a first frame that is not ours."""
    with can.Logger(path) as log:
        log(can.Message(1700000000.0, 0x18FEF100, data=b"\1", channel=0))
        for t, speed in speeds:
            data = struct.pack("<HhB", int(speed * 100), 0, 0)
            log(can.Message(1700000000.0 + t, 0x100, False, data=data, channel=0))
    return path


def speeds_in(path, **options):
    return values_in(path, vehicle="synthetic", **options)


def frames_in(path):
    return list(LogFile(path).frames(lambda _: True))


def without_channels(frames):
    """With times from the first frame's, to the microsecond."""
    return [(round(t - frames[0][0], 6), *rest) for t, _, *rest in frames]


@pytest.mark.parametrize("suffix", ["log", "asc", "blf", "trc", "mf4", "csv"])
def test_every_format_gives_the_same_readings_whatever_its_name_and_zipped(
    tmp_path, suffix, caplog
):
    content = write(tmp_path / f"drive.{suffix}", SPEEDS[:300]).read_bytes()
    for each in (content, gzip.compress(content)):
        assert speeds_in(saved(tmp_path, each)) == SPEEDS[:300]
    assert "passed over" not in caplog.text


@st.composite
def messages(draw):
    extended, fd = draw(st.booleans()), draw(st.booleans())
    length = draw(st.sampled_from([1, 8, 12, 48, 64] if fd else [0, 1, 7, 8]))
    return can.Message(
        arbitration_id=draw(st.integers(0, 2**29 - 1 if extended else 0x7FF)),
        is_extended_id=extended,
        is_fd=fd,
        is_rx=draw(st.booleans()),
        data=draw(st.binary(min_size=length, max_size=length)),
        channel=draw(st.integers(0, 3)),
    )


@pytest.mark.parametrize("suffix", ["log", "asc", "csv", "blf"])
@given(st.lists(messages(), min_size=1, max_size=8))
def test_the_fast_readers_equal_python_cans(tmp_path_factory, suffix, sent):
    with can.Logger(path := tmp_path_factory.getbasetemp() / f"equal.{suffix}") as log:
        for index, message in enumerate(sent):
            message.timestamp = 1700000000 + index / 8
            log(message)
    ours, theirs = frames_in(path), list(map(frame_of, can.LogReader(path)))
    assert without_channels(ours) == without_channels(theirs)
    channels = {(mine[1], other[1]) for mine, other in zip(ours, theirs, strict=True)}
    assert len(channels) == len({each[1] for each in theirs}) == len({each[1] for each in ours})


@given(st.lists(messages().filter(lambda each: each.data), min_size=1, max_size=8), st.booleans())
def test_candumps_terminal_output_reads_as_in_cantools(tmp_path_factory, sent, dated):
    text = "".join(
        f" ({'2024-03-05 10:00:0' if dated else '170000000'}{index}.500000)  can{each.channel}  "
        f"{each.arbitration_id:0{8 if each.is_extended_id else 3}X}   [{len(each.data)}]  "
        f"{each.data.hex(' ').upper()}\n"
        for index, each in enumerate(sent)
    )
    ours = frames_in(saved(tmp_path_factory.getbasetemp(), text))
    theirs = list(logreader.Parser(io.StringIO(text)))
    assert [(t - ours[0][0], bus, id_ & ~EXTENDED, data) for t, bus, id_, data in ours] == [
        ((x.timestamp - theirs[0].timestamp).total_seconds(), x.channel, x.frame_id, x.data)
        for x in theirs
    ]


@pytest.mark.parametrize("name", ["toyota_rav4.log.gz", "toyota_rav4.asc.gz", "toyota_rav4.blf"])
def test_a_real_log_reads_as_in_python_can(data, name):
    theirs = list(map(frame_of, can.LogReader(data / "can" / name)))
    assert without_channels(frames_in(data / "can" / name)) == without_channels(theirs)


def blf_object(kind, body, time=0, unit=2, long_header=False):
    header = struct.pack("<L4xQ", unit, time) + bytes(8 * long_header)
    sizes = 16 + len(header), 1 + long_header, 16 + len(header) + len(body)
    return b"LOBJ" + struct.pack("<HHLL", *sizes, kind) + header + body + bytes(sizes[2] % 4)


def blf_file(stream, container_bytes):
    content = struct.pack("<4sL136x", b"LOGG", 144)
    for start in range(0, len(stream), container_bytes):
        part = stream[start : start + container_bytes]
        content += b"LOBJ" + struct.pack("<HHLL8xL4x", 16, 1, 32 + len(part), 10, len(part))
        content += part + bytes(len(part) % 4)
    return content


@pytest.mark.parametrize("container_bytes", [7, 50, 1000])
def test_a_blf_of_vectors_own_kinds_of_object_reads_as_in_python_can(tmp_path, container_bytes):
    objects = [
        blf_object(86, struct.pack("<HBBL8s8x", 1, 0, 2, 0x100, b"ab"), 50_000, unit=1),
        blf_object(65, b"a comment"),
        blf_object(1, struct.pack("<HBBL8s", 2, 0x80, 2, 0x101, b"remote"), 6 * 10**8),
        blf_object(101, struct.pack("<BBBxL32x", 3, 9, 12, 2**31 + 5) + bytes(range(12)), 10**9),
        blf_object(1, struct.pack("<HBBL8s", 1, 0, 1, 0x102, b"z"), 2 * 10**9, long_header=True),
    ]
    path = saved(tmp_path, blf_file(b"".join(objects), container_bytes), "drive.blf")
    ours = frames_in(path)
    assert (ours, len(ours)) == (list(map(frame_of, can.LogReader(path))), 4)


def test_a_blf_object_of_no_size_ends_the_log_with_a_message(tmp_path, caplog):
    frame = blf_object(1, struct.pack("<HBBL8s", 1, 0, 2, 0x100, b"\x88\x13"))
    assert speeds_in(saved(tmp_path, blf_file(frame + b"LOBJ" + bytes(44), 1000))) == [(0, 50)]
    assert "is cut off or damaged" in caplog.text


TRACES = {
    ";##": "1) 0 0100 2 88 13|2) 1 0008 4 ERROR 00 19 08 08|3) 2 0100 2 RTR"
    "|4) 3 FFFFFFFF 4 00 00 00 08 -- -- -- -- BUSHEAVY|5) 500 0100 2 70 17",
    ";$FILEVERSION=1.2|;$STARTTIME=39878.67;": "1) 0.0 1 Rx 0100 2 88 13"
    "|2) 1.0 1 Warng FFFFFFFF 4 00 00 00 04 BUSLIGHT|3) 2.0 1 Error 0100 4 00 19 08 08"
    "|4) 500.0 1 Rx 0100 2 70 17",
    ";$FILEVERSION=2.0|;$COLUMNS=O,T,I,d,l,D": "0.0 DT 0100 Rx 2 88 13|1.0 ST Rx 00 00 00 08"
    "|2.0 EC Rx 02 02|3.0 RR 0100 Rx 2|500.0 FB 0100 Rx 2 70 17",
    ";$FILEVERSION=3.0|;$COLUMNS=N,O,T,B,I,d,R,V,S,A,r,s,L,D": "1 0.0 DT 1 100 Rx - - - - - - 2 "
    "88 13|2 1.0 XL 1 100 Rx - 00 03 00000456 0 0 1 11 22|3 2.0 EV 1 Lap 2"
    "|4 500.0 DT 1 100 Rx - - - - - - 2 70 17",
}


@pytest.mark.parametrize("header", TRACES)
def test_every_version_of_trc_is_read_and_its_other_events_are_no_damage(tmp_path, header, caplog):
    text = f"{header}|{TRACES[header]}|".replace("|", "\r\n")
    assert speeds_in(saved(tmp_path, text)) == [(0, 50), (0.5, 60)]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (";##", "{k}) {k}0 {id} 2 01 {k:02X}"),
        (";$FILEVERSION=1.1", "{k}) {k}0.0 Rx {id} 2 01 {k:02X}"),
        (";$FILEVERSION=1.3", "{k}) {k}0.000 1 Rx {id} - 2 01 {k:02X}"),
        (";$FILEVERSION=2.0\n;$COLUMNS=N,O,T,I,d,l,D", "{k} {k}0.000 DT {id} Rx 2 01 {k:02X}"),
        (";$FILEVERSION=2.1\n;$COLUMNS=N,O,T,B,I,d,R,L,D", "{k} {k}0.0 FD 12 {id} Rx - 1 {k:02X}"),
    ],
)
def test_leaving_out_a_traces_other_frames_changes_none_that_is_wanted(tmp_path, header, line):
    ids, wanted = ["0100", "0101", "18FEF100", "00000100"] * 10, {0x100, 0x18FEF100 | EXTENDED}
    lines = [line.format(k=k, id=each) for k, each in enumerate(ids, 1)]
    path = saved(tmp_path, "\n".join([header, *lines]), "drive.trc")
    theirs = [each for each in map(frame_of, can.LogReader(path)) if each[2] in wanted]
    ours = [each for each in LogFile(path).frames(wanted.__contains__) if each[2] in wanted]
    assert (ours, len(ours)) == (theirs, 20)


@pytest.mark.parametrize("dlc", ["f", "15"])
def test_decimal_asc_keeps_a_long_can_fd_frame_whole(tmp_path, dlc):
    data = " ".join(map(str, range(100, 164)))
    text = f"base dec timestamps absolute\n 1.0 CANFD 1 Rx 256 1 0 {dlc} 64 {data} 130000 130 0\n"
    assert frames_in(saved(tmp_path, text)) == [(1.0, "1", 256, bytes(range(100, 164)))]


@pytest.mark.parametrize("name", ["drive.log", "drive.asc", "drive.blf", "drive.log.gz"])
def test_a_cut_off_log_gives_its_readings_up_to_the_cut(tmp_path, name):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    found = speeds_in(path)
    assert len(found) > 1000
    assert found == SPEEDS[: len(found)]


SAVED = {
    "a title": "My drive\r\n\r\n(5.0) can0 100#8813000000\r\n\r\n(5.5) can0 100#7017000000",
    "commas": "\ufeff(5,0) can0 100#8813000000 R\n(5,5) can0 100#7017000000 R\n",
    "journal": "May 1 unit candump[7]: (5.0) can0 100#8813\nMay 1 unit x[7]: (5.5) can0 100#7017\n",
    "-x -a": " (5.0) can0 RX - - 100 [2] 88 13   '.#'\n (5.5) can0 RX - - 100 [2] 70 17   'p.'\n",
    "-tA": " (2024-12-31 23:59:59.75) can0 100 [2] 88 13\n"
    " (2025-01-01 00:00:00.25) can0 100 [2] 70 17\n",
    "-td": " (000.000000) can0 100 [2] 88 13\n (000.200000) can0 101 [1] 00\n"
    " (000.010000) can0 101 [1] 00\n (000.280000) can0 102 [0]  remote request\n"
    " (000.010000) can0 100 [2] 70 17\n",
    "-tz": " (000.000000) can0 100 [2] 88 13\n (000.000000) can0 101 [1] 00\n"
    " (000.500000) can0 101 [1] 00\n (000.500000) can0 100 [2] 70 17\n",
    "decimal": "base dec timestamps absolute\n 1.0 1 256 Rx d 2 136 19\n"
    " 1.5 1 256 Rx d 2 112 23 Length = 9\n",
    "relative": "base hex timestamps relative\n 1.0 1 100 Rx d 2 88 13\n"
    " 0.2 1 ErrorFrame\n 0.3 1 100 Rx d 2 70 17\n",
    "negative": "base hex timestamps absolute\n -0.25 1 100 Rx d 2 88 13\n 0.25 1 100 Rx d 2 70 17",
    "symbolic": " 1.0 1 ACC Rx d 2 88 13  Length = 9 BitCount = 9 ID = 256\n"
    " 1.5 1 ACC Rx d 2 70 17  Length = 9 BitCount = 9 ID = 256\n",
    "named only": " 1.0 1 CAR Rx d 2 88 13\n 1.2 1 Doors Rx d 2 00 00\n 1.5 1 CAR Rx d 2 70 17\n",
    "SavvyCAN": "Time Stamp;ID;Extended;Dir;Bus;LEN;D1\n0;00000100;FALSE;Rx;0;2;88;13\n"
    '"500000"; "100"; "false"; "Rx"; "0"; "2"; "70"; "17"\n',
    "cabana": "time,addr,bus,data\n7.25,0x100,0,0x8813\n7.75,256,0,7017\n",
    "epoch ms": "timestamp;arbitration_id;extended;remote;error;dlc;data\n"
    "1700000000000;0x100;0;0;0;2;iBM=\n1700000000500;0x100;0;0;0;2;cBc=\n",
    "CANedge": "TimestampEpoch;BusChannel;ID;IDE;DLC;DataLength;DataBytes\n"
    "1700000000.0;1;100;0;2;2;8813\n1700000000.5;1;100;0;2;2;7017\n",
}


@pytest.mark.parametrize("kind", SAVED)
def test_logs_as_people_and_tools_really_save_them(tmp_path, kind):
    assert speeds_in(saved(tmp_path, SAVED[kind])) == [(0, 50), (0.5, 60)]


@pytest.mark.parametrize("suffix", ["log", "asc", "trc", "csv"])
def test_damaged_lines_are_counted_in_one_message(tmp_path, suffix, caplog):
    lines = write(tmp_path / f"drive.{suffix}", SPEEDS[:20]).read_text().splitlines()
    end = len(lines) - (suffix == "asc")
    lines[end - 9], lines[end - 3] = "\0" * 30, lines[end - 3][:-7]
    lines[end - 6] = lines[end - 6].replace("100", "1?0")
    found = speeds_in(saved(tmp_path, "\n".join(lines)))
    assert found == [
        each for place, each in enumerate(SPEEDS[:20], -20) if place not in (-9, -6, -3)
    ]
    (message,) = caplog.messages
    assert f"passed over 3 unreadable lines (first: line {end - 8})" in message


def test_the_other_events_of_an_asc_are_no_damage(tmp_path, caplog):
    text = (
        "date Tue Mar 5 10:00:00 am 2024\nbase hex timestamps absolute\n// version 11\n"
        " 0.0 Start of measurement\n 0.1 CAN 1 Status:chip status error active\n"
        " 0.2 1 Statistic: D 5 R 0\n 0.3 1 ErrorFrame\n 0.4 1 101 Rx r\n 0.5 1 101 TxRq d 1 00\n"
        " 1.0 1 100 Rx d 2 88 13\nEnd TriggerBlock\n"
    )
    assert speeds_in(saved(tmp_path, text)) == [(0, 50)]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello\n", "not a CAN log"),
        (b"(1.0) can0 123#00\n", r"valid CAR.SPEED \(id 0x100\)"),
        (b"  can0  100   [2]  88 13\n", "has no timestamps"),
        (b"Time Stamp,ID,Extended,Bus,LEN\n1.2E+08,100,FALSE,0,1,8\n", "1 unreadable line"),
        (b";$FILEVERSION=2.1\n1 0.0 DT 1 0100 Rx - 2 88 13\n", "does not give its columns"),
        (b"LOGG123", "BLF log is cut off or damaged"),
        (b"\x1f\x8bnonsense", "gzip file is damaged"),
    ],
)
def test_an_unusable_log_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        speeds_in(saved(tmp_path, content))


@given(
    st.lists(
        st.sampled_from([*"()#.,;[] \n\r\0xdR", "100", "can0", "1.5", "FF", "Rx", "true"]),
        max_size=60,
    )
)
def test_garbage_between_frames_never_loses_the_frame_before_it(tmp_path_factory, pieces):
    path = saved(tmp_path_factory.getbasetemp(), "(1.0) can0 100#8813\n" + "".join(pieces))
    assert speeds_in(path)[0] == (0, 50)


def test_a_stale_speed_becomes_unknown(tmp_path):
    states = states_in(write(tmp_path / "drive.log", [(1, 50)]), [2, 3], vehicle="synthetic")
    assert [each.speed_kmh for each in states] == [50, None]


def test_a_cut_off_mf4_gives_one_line(tmp_path):
    path = write(tmp_path / "drive.mf4", SPEEDS[:300])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = agent("signals", path, "--vehicle", "synthetic", succeeds=False)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert "drive.mf4: the MF4 log is cut off or damaged" in line
