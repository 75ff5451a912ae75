"""Reads a CAN log of any known format into readings. Content decides the format, not the name."""

import gzip
import io
import logging
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foreglance.errors import InputError, needs_extra, require_file
from vehicle_agent.sensors.can import text_logs
from vehicle_agent.sensors.can.dbc import EXTENDED
from vehicle_agent.sensors.can.decoder import Decoder, Frame
from vehicle_agent.sensors.vehicle import Reading

if TYPE_CHECKING:
    import can

log = logging.getLogger(__name__)

FORMATS = "candump with timestamps, ASC, BLF, TRC, MF4, SavvyCAN CSV or a CSV of time and speed"
_PLAIN = "CSV"
_HEAD_BYTES = 2**16
_DISORDER_S = 1.0  # loggers interleave several buses only roughly in time
_RIVAL_KMH, _RIVAL_SAMPLES = 15, 10


def frame_of(message: "can.Message", t: float) -> Frame:
    is_data = not (message.is_error_frame or message.is_remote_frame)
    frame_id = message.arbitration_id | (EXTENDED if message.is_extended_id else 0)
    return Frame(t, str(message.channel), frame_id, bytes(message.data) if is_data else b"")


def read_log(path: Path, decoder: Decoder) -> Iterator[Reading]:
    """Readings with `t` from the log's first frame. A log with no speed in it is an error."""
    senders = _Senders(path)
    origin: float | None = None
    latest = 0.0
    require_file(path, "CAN log")
    if (kind := _format_of(path)) == _PLAIN:
        raise InputError(
            f"{path}: not a CAN log; only `replay`, `signals` and `label` read a plain CSV"
        )
    for frame in _frames(path, kind, decoder.mappings_for):
        origin = frame.t if origin is None else origin
        if decoder.profile.channel not in (None, frame.channel):
            continue
        t = round(frame.t - origin, 6)
        if t < latest - _DISORDER_S:
            raise InputError(
                f"{path}: time runs backwards after {latest:.1f} s; split the log there"
            )
        latest = max(t, latest)
        for reading in decoder.decode(frame._replace(t=latest)):
            if senders.accept(frame, reading):
                yield reading
    if origin is None:
        raise InputError(f"{path}: holds no CAN frames")
    if "speed_kmh" not in senders.latest:
        speed = next(each.signal for each in decoder.mappings if each.quantity.field == "speed_kmh")
        channel = f" on channel {decoder.profile.channel}" if decoder.profile.channel else ""
        raise InputError(
            f"{path}: no frame{channel} of this {kind} log carries a valid {speed.name} "
            f"(id 0x{speed.frame_id & ~EXTENDED:X}); check that the DBC or profile is this "
            "vehicle's"
        )


class _Senders:
    """Keeps to one sender for each field: an id may mean something else on another bus."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.latest: dict[str, tuple[Frame, Reading]] = {}
        self._disagreements = 0

    def accept(self, frame: Frame, reading: Reading) -> bool:
        known, last = self.latest.get(reading.field, (frame, reading))
        if known[1:3] == frame[1:3] or reading.t - last.t > last.lasts_s:
            self.latest[reading.field] = frame, reading
            return True
        if reading.field == "speed_kmh" and known.channel != frame.channel:
            apart = abs((reading.value or 0) - (last.value or 0)) > _RIVAL_KMH
            self._disagreements = self._disagreements + 1 if apart else 0
            if self._disagreements >= _RIVAL_SAMPLES:
                raise InputError(
                    f"{self._path}: channels {known.channel} and {frame.channel} give different "
                    "speeds under the same id; choose one with --channel"
                )
        return False


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    try:
        return zlib.decompressobj(31).decompress(head, _HEAD_BYTES) if _is_gzip(path) else head
    except zlib.error as error:
        raise InputError(f"{path}: the gzip file is damaged ({error})") from error


def is_plain_csv(path: Path) -> bool:
    require_file(path, "CAN log")
    return _format_of(path) == _PLAIN


def _format_of(path: Path) -> str:
    head = _head(path)
    if head.startswith(b"LOGG"):
        return "BLF"
    if head.startswith((b"MDF ", b"UnFinMF")):
        return "MF4"
    if b";$FILEVERSION" in head[:256] or head.lstrip().startswith(b";##"):
        return "TRC"
    if syntax := text_logs.syntax_of(head):
        return syntax.name
    if b"speed" in head[:4096].lower() and not _is_gzip(path):
        return _PLAIN
    raise InputError(f"{path}: not a CAN log; expected {FORMATS}, as UTF-8 if it is text")


def _frames(path: Path, kind: str, wanted: text_logs.Wanted) -> Iterator[Frame]:
    started = False
    try:
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as file:
            if kind in ("BLF", "MF4", "TRC"):
                frames: Iterable[Frame] = (
                    frame_of(each, each.timestamp) for each in _library_reader(file, kind)
                )
            else:
                frames = text_logs.text_frames(file, _head(path), wanted)
            for frame in frames:
                started = True
                yield frame
    except InputError:
        raise
    except Exception as error:  # each library fails in its own way on a damaged file
        cause = str(error) or type(error).__name__
        if not started:
            raise InputError(f"{path}: the {kind} log is cut off or damaged ({cause})") from error
        log.warning("%s is cut off or damaged (%s); using it up to there.", path, cause)


def _library_reader(file: Any, kind: str) -> "Iterable[can.Message]":
    import can  # slow to import, so only for the formats that need it

    if kind == "BLF":
        return can.BLFReader(file)
    if kind == "TRC":
        return can.TRCReader(io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"))
    with needs_extra("mf4", "Reading an MF4 log"):
        import asammdf  # noqa: F401
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)  # it logs a traceback, then raises
    report = sys.unraisablehook  # and a file that it fails to open raises again when collected
    sys.unraisablehook = lambda failure: (
        None if "MDF4" in repr(failure.object) + str(failure.err_msg) else report(failure)
    )
    return can.MF4Reader(io.BytesIO(file.read()))  # it finalises a logger's file in place
