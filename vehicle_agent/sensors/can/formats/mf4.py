"""MF4 logs of frames, through python-can and asammdf. Both are slow to import."""

import io
import logging
from collections.abc import Iterator

from foreglance.errors import needs_extra
from vehicle_agent.sensors.can.formats.contained import contained
from vehicle_agent.sensors.can.frames import Frame, Wanted, frame_of


def read_mf4(content: bytes, wanted: Wanted) -> Iterator[Frame]:
    require_asammdf()
    import can

    def read() -> Iterator[Frame]:
        return map(frame_of, can.MF4Reader(io.BytesIO(content)))  # it finalises a file in place

    return (frame for frame in contained(read, len(content)) if wanted(frame[2]))


def require_asammdf() -> None:
    with needs_extra("mf4", "Reading an MF4 log"):
        import asammdf  # noqa: F401
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)  # it logs a traceback, then raises
