"""A log of any known format. Content decides the format, not the name."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, cast

from foreglance.errors import InputError, describe, require_file
from foreglance.tables import lines_of
from vehicle_agent.sensors.can.formats import asc, blf, candump, frame_csv, mf4, trc
from vehicle_agent.sensors.can.frames import Frame, Wanted
from vehicle_agent.sensors.clock import WITNESSES
from vehicle_agent.sensors.damage import Damage

log = logging.getLogger(__name__)

FORMATS = "candump, ASC, BLF, TRC, MF4, a CSV of frames or of time and speed, GPX or NMEA"
# These hold values that need no DBC. `sensors.exports` reads them.
TABLE, DECODED_MDF, GPX, NMEA = EXPORTS = "CSV", "decoded MDF", "GPX", "NMEA"
_HEAD_BYTES = 2**16
_SMALL_BYTES, _MOST_PACKING = 2**25, 200  # of a gzip file that is held in memory


class LogFile:
    def __init__(self, path: Path) -> None:
        require_file(path, "CAN log")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        self.path, self.damage, self._zipped = path, Damage(path), head.startswith(b"\x1f\x8b")
        try:
            head = zlib.decompressobj(31).decompress(head, _HEAD_BYTES) if self._zipped else head
        except zlib.error as error:
            raise InputError(f"{path}: the gzip file is damaged ({error})") from error
        self._head = "".join(lines_of(io.BytesIO(head)))
        self.kind = self._kind_of(head, self._head)

    def _open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self._zipped else self.path.open("rb")

    def content(self) -> bytes:
        most, whole = _SMALL_BYTES + _MOST_PACKING * self.path.stat().st_size, io.BytesIO()
        with self.reading() as file:
            while whole.write(file.read(2**20)):
                if whole.tell() > most:
                    raise InputError(
                        f"{self.path}: unpacks to over {_MOST_PACKING} times its size; "
                        "if that is right, unpack it first"
                    )
        return whole.getvalue()

    @contextmanager
    def reading(self) -> Iterator[IO[bytes]]:
        """For a reader that needs the whole file."""
        try:
            with self._open() as file:
                yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.path}: the gzip file is damaged ({error})") from error

    def frames(self, wanted: Wanted, names: Mapping[str, int] | None = None) -> Iterator[Frame]:
        """The first few frames, which set the clock, and then those with a wanted id."""
        path, kind = self.path, self.kind
        started, opening = False, True
        if kind in EXPORTS:
            raise InputError(
                f"{path}: holds no CAN frames; only `replay`, `signals` and `label` read {kind}"
            )
        try:
            with self._open() as file:
                frames = self._read(file, lambda id_: opening or wanted(id_), names or {})
                for frame in islice(frames, WITNESSES + 1):
                    started = True
                    yield frame
                opening = False
                yield from frames
        except InputError:
            raise
        except Exception as error:  # each library fails in its own way on a damaged file
            cause = describe(error)
            if not started:
                raise InputError(
                    f"{path}: the {kind} log is cut off or damaged ({cause})"
                ) from error
            log.warning("%s is cut off or damaged (%s); using it up to there.", path, cause)

    def _read(self, file: IO[bytes], wanted: Wanted, names: Mapping[str, int]) -> Iterator[Frame]:
        match self.kind:
            case "candump":
                return candump.read_candump(lines_of(file), self._head, wanted, self.damage)
            case "ASC":
                return asc.read_asc(lines_of(file), self._head, wanted, self.damage, names)
            case "TRC":
                return trc.read_trc(lines_of(file), self._head, wanted, self.damage)
            case "BLF":
                return blf.read_blf(file, wanted)
            case "MF4":
                return mf4.read_mf4(file.read(), wanted)
            case _:
                return frame_csv.read_frame_csv(file, wanted, self.damage)

    def _kind_of(self, head: bytes, text: str) -> str:
        if head.startswith(b"LOGG"):
            return "BLF"
        if head.startswith((b"MDF ", b"UnFinMF")):
            return "MF4" if b"CAN_DataFrame" in self.content() else DECODED_MDF
        if trc.is_trc(text):
            return "TRC"
        if re.search(r"<(\w+:)?gpx\b", text):
            return GPX
        if candump.is_candump(text):
            return "candump"
        if asc.is_asc(text):
            return "ASC"
        if re.search(r"\$[A-Z]{2}(RMC|GGA|GNS|GLL),", text):
            return NMEA
        if kind := frame_csv.frame_csv_kind(head):
            return kind
        if candump.lacks_timestamps(text):
            raise InputError(f"{self.path}: has no timestamps; record with `candump -l` or `-ta`")
        if b"\0" not in head[:8] and re.search(r"[,;\t|]", text):
            return TABLE
        raise InputError(f"{self.path}: not a CAN log; expected {FORMATS}, as UTF-8 if it is text")
