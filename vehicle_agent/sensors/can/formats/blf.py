"""Vector's BLF: compressed containers, which together hold one stream of objects."""

import zlib
from collections.abc import Iterator
from struct import Struct
from typing import IO

from vehicle_agent.sensors.can.frames import EXTENDED, Frame, Wanted

MAX_OBJECT_BYTES = 2**24  # Vector's own containers hold 128 KB
_FILE = Struct("<4xL")  # the size of the file's header
_OBJECT = Struct("<4sH2xLL")  # signature, the size of its header, its whole size, its type
_SMALLEST = _OBJECT.size
_STAMP = Struct("<16xL4xQ")  # the unit of the time, and the time
_ID = Struct("<4xL")  # after the header, in every type of CAN frame
_SIGNATURE, _ID_BITS = b"LOBJ", EXTENDED | 0x1FFFFFFF
_CONTAINER, _FD, _FD_64 = 10, 100, 101
_FRAMES = {1, 86, _FD, _FD_64}


def read_blf(file: IO[bytes], wanted: Wanted) -> Iterator[Frame]:
    data, at = b"", 0
    read_header, read_id = _OBJECT.unpack_from, _ID.unpack_from
    for content in _containers(file):
        data, at = data[at:] + content, 0  # an object may span containers
        end = len(data)
        while at + _SMALLEST <= end:
            signature, header_size, size, kind = read_header(data, at)
            if signature != _SIGNATURE:  # some types are padded
                if (at := data.find(_SIGNATURE, at, at + 8)) < 0:
                    raise ValueError("an object is not where it should be")
                continue
            if not _SMALLEST <= size <= MAX_OBJECT_BYTES:
                raise ValueError("an object has an impossible size")
            if at + size > end:
                break
            body_at = at + header_size
            if kind in _FRAMES and wanted(frame_id := read_id(data, body_at)[0] & _ID_BITS):
                unit, time = _STAMP.unpack_from(data, at)
                channel, payload = _channel_and_data(kind, data[body_at : at + size])
                yield time / (1e5 if unit == 1 else 1e9), str(channel - 1), frame_id, payload
            at += size
    if len(data) - at >= 8:
        raise ValueError("it ends within an object")


def _containers(file: IO[bytes]) -> Iterator[bytes]:
    (header_size,) = _FILE.unpack(file.read(_FILE.size))
    file.seek(header_size)
    while header := file.read(_OBJECT.size):
        signature, _, size, kind = _OBJECT.unpack(header)
        if signature != _SIGNATURE or not _SMALLEST <= size <= MAX_OBJECT_BYTES:
            raise ValueError("a container's header is damaged")
        body = file.read(size - _OBJECT.size)
        file.read(size % 4)
        if kind == _CONTAINER:
            is_compressed, content = any(body[:2]), body[16:]
            if is_compressed:
                inflater = zlib.decompressobj()  # of a cut-off container, it gives what is there
                content = inflater.decompress(content, MAX_OBJECT_BYTES)
                if inflater.unconsumed_tail:
                    raise ValueError("a container has an impossible size")
            yield content


def _channel_and_data(kind: int, body: bytes) -> tuple[int, bytes]:
    """A remote frame has no data."""
    if kind == _FD_64:
        is_remote, start, length = body[12] & 0x10, 40, body[2]
    elif kind == _FD:
        is_remote, start, length = body[2] & 0x80, 20, min(body[14], 64)
    else:
        is_remote, start, length = body[2] & 0x80, 8, min(body[3], 8)
    return body[0], b"" if is_remote else body[start : start + length]
