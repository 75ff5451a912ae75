"""MF4 logs of frames, through python-can and asammdf. Both are slow to import."""

import io
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from foreglance.errors import needs_extra
from vehicle_agent.sensors.can.frames import Frame, Wanted, frame_of


def read_mf4(content: bytes, wanted: Wanted) -> Iterator[Frame]:
    require_asammdf()
    import can

    messages = can.MF4Reader(io.BytesIO(content))  # a copy: it finalises a logger's file in place
    return (frame for frame in map(frame_of, messages) if wanted(frame[2]))


def require_asammdf() -> None:
    with needs_extra("mf4", "Reading an MF4 log"):
        from asammdf.blocks.mdf_v4 import MDF4
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)  # it logs a traceback, then raises
    MDF4.__del__ = _close_if_opened  # type: ignore[method-assign]


def _close_if_opened(mdf: Any) -> None:
    """asammdf's own finaliser prints a traceback for a file that it failed to open."""
    with suppress(AttributeError):
        mdf.close()
