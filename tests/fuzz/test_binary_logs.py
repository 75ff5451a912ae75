"""BLF, MDF and gzip, whose sizes and offsets can ask for anything."""

import gzip
import struct

import can
import numpy as np
import pytest

from foreglance.errors import InputError
from tests.support.fuzzing import (
    TRIES,
    assert_each_is_read_or_refused,
    capped,
    damaged_binary,
    damaged_copies,
    spliced,
)
from vehicle_agent.commands.can_options import CanOptions
from vehicle_agent.sensors.can.formats import contained


def frames(path, **options):
    with can.Logger(path, **options) as log:
        for step in range(20):
            log(can.Message(1.7e9 + step / 10, 0x100, False, data=struct.pack("<HhB", step, 0, 0)))
    return path.read_bytes()


def decoded(folder, version):
    from asammdf import MDF, Signal

    with MDF(version=version) as mdf:
        mdf.append([Signal(np.arange(20.0), np.arange(20) / 10, "km/h", "VehicleSpeed")])
        return mdf.save(folder / "decoded").read_bytes()


LOGS = {
    "BLF": lambda folder: frames(folder / "a.blf", compression_level=0),
    "gzip": lambda folder: gzip.compress(frames(folder / "a.log"), mtime=0),
    "MF4": lambda folder: frames(folder / "a.mf4", compression_level=0),
    "decoded MDF 3": lambda folder: decoded(folder, "3.30"),
    "decoded MDF 4": lambda folder: decoded(folder, "4.10"),
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_damaged_log_is_read_or_named(tmp_path, kind):
    def read(content):
        (tmp_path / "log").write_bytes(content)
        return list(
            CanOptions(None if "decoded" in kind else "synthetic").read(tmp_path / "log")[1]
        )

    content = LOGS[kind](tmp_path)
    assert read(content)
    assert_each_is_read_or_refused(read, damaged_copies(content, damaged_binary, TRIES // 2))


def test_an_mdf_whose_channels_link_in_a_ring_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(contained, "STALL_S", 0.3)
    content = decoded(tmp_path, "4.10")
    channel = content.index(b"##CN")
    (tmp_path / "log").write_bytes(spliced(content, channel + 24, 8, struct.pack("<Q", channel)))
    with capped(), pytest.raises(InputError, match="cut off or damaged"):
        CanOptions().read(tmp_path / "log")


def test_a_small_gzip_file_cannot_fill_the_memory(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(b"MDF     ") + 100 * gzip.compress(bytes(2**20)))
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        CanOptions().read(tmp_path / "log")
