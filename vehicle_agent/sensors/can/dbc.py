"""Looks up single signals in a DBC.

Real DBCs have flaws that make whole-file parsers refuse them. This one indexes names, and parses
only the signals that are asked for.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from foreglance.errors import InputError, did_you_mean, require_file

MAX_DBC_BYTES = 64 * 2**20
EXTENDED = 1 << 31  # marks a 29-bit id, as DBC files do

_DEFINITION = re.compile(
    r"^[ \t]*(?:BO_[ \t]+(\d{1,10})[ \t]+(\w+)[ \t]*:|SG_[ \t]+(\w+)(.*))", re.MULTILINE
)
_LAYOUT = re.compile(
    r"""\s*(?:m(?P<page>\d{1,9}))?M?\s*:\s*(?P<start>\d{1,4})\s*\|\s*(?P<length>\d{1,4})\s*
    @\s*(?P<order>[01])\s*(?P<sign>[+-])\s*\((?P<scale>[^,)]+),(?P<offset>[^,)]+)\)
    [^"]*(?:"(?P<unit>[^"]*)")?""",
    re.VERBOSE,
)
_J1939_MARK = re.compile(r'"ProtocolType"\s+"J1939"|_DEF_DEF_\s+"VFrameFormat"\s+"J1939PG"')
_FLOAT = re.compile(r"SIG_VALTYPE_\s+(\d{1,10})\s+(\w+)\b[\s:]*[12]")
_PAGES = re.compile(r"SG_MUL_VAL_\s+(\d{1,10})\s+(\w+)\s+(\w+)([^;\n]*)")
_MOST_SUGGESTED = 8
_J1939_ANY_SOURCE = 0xFE


@dataclass(frozen=True)
class Signal:
    name: str
    frame_id: int
    by_pgn: bool  # J1939: priority and sender vary from vehicle to vehicle
    unit: str
    bytes_needed: int
    little_endian: bool
    shift: int
    length: int
    signed: bool
    is_float: bool
    scale: float
    offset: float
    multiplexer: "Signal | None"
    pages: tuple[range, ...]  # the multiplexer's values under which this signal is sent

    def carried_by(self, frame_id: int) -> bool:
        if self.by_pgn and frame_id & EXTENDED:
            return _pgn(frame_id) == _pgn(self.frame_id)
        return frame_id == self.frame_id

    def raw(self, data: bytes) -> int | None:
        """None if this frame is too short for the signal, or is another page of its message."""
        if len(data) < self.bytes_needed:
            return None
        if self.multiplexer:
            page = self.multiplexer.raw(data)
            if page is None or not any(page in pages for pages in self.pages):
                return None
        whole = int.from_bytes(data[: self.bytes_needed], "little" if self.little_endian else "big")
        return whole >> self.shift & (1 << self.length) - 1

    def physical(self, raw: int) -> float | None:
        """None for the codes that J1939 keeps for "error" and "not available"."""
        number: float = raw
        if self.is_float:
            (number,) = struct.unpack(
                ">f" if self.length == 32 else ">d", raw.to_bytes(self.length // 8, "big")
            )
        elif self.signed:
            number -= (raw >> self.length - 1) << self.length
        elif self.by_pgn and self.length % 8 == 0 and raw >> self.length - 8 > 0xFA:
            return None
        return number * self.scale + self.offset


def _pgn(frame_id: int) -> int:
    group = frame_id >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= 0xF0 else group & ~0xFF  # below 0xF0, a destination


class Dbc:
    def __init__(self, path: Path) -> None:
        require_file(path, "DBC", MAX_DBC_BYTES)
        self.path, text = path, path.read_text(encoding="utf-8-sig", errors="replace")
        self._definitions: dict[str, tuple[int, str]] = {}
        self._switches: dict[str, str] = {}  # each message's multiplexer
        message_id, message = 0, ""
        for number, name, signal, layout in _DEFINITION.findall(text):
            if name:
                message_id, message = int(number), name
            elif message:
                self._definitions.setdefault(f"{message}.{signal}", (message_id, layout))
                if layout.partition(":")[0].strip() == "M":
                    self._switches.setdefault(message, signal)
        if not self._definitions:
            raise InputError(f"{path}: no signals found; expected a DBC file, in UTF-8 or ANSI")
        self._j1939 = "J1939" in text and bool(_J1939_MARK.search(text))
        self._floats = {(int(number), signal) for number, signal in _FLOAT.findall(text)}
        self._pages = {(int(n), signal): rest for n, signal, *rest in _PAGES.findall(text)}

    def signal(self, typed: str) -> Signal:
        """By `MESSAGE.SIGNAL`, in any case. The message may be left out if that is unambiguous."""
        if typed in self._definitions:
            return self._parse(typed)
        wanted, alike = typed.strip().lower(), self._names_with(typed)
        names = [name for name in alike if wanted in (name.lower(), name.lower().split(".")[1])]
        if len(names) == 1:
            return self._parse(names[0])
        choices = ", ".join((names or alike)[:_MOST_SUGGESTED])
        if names:
            raise InputError(f"{self.path}: {typed} is ambiguous; choose from {choices}")
        hint = f"; it has {choices}" if alike else did_you_mean(typed, self._definitions)
        raise InputError(f"{self.path} has no signal {typed}{hint}")

    def signals_with(self, text: str) -> Iterator[Signal]:
        """Those whose names hold `text`, without the damaged ones."""
        for name in self._names_with(text):
            with suppress(InputError):
                yield self._parse(name)

    def _names_with(self, text: str) -> list[str]:
        wanted = text.strip().lower()
        return [name for name in self._definitions if wanted in name.lower()]

    def _parse(self, name: str, depth: int = 0) -> Signal:
        message_id, layout = self._definitions[name]
        unreadable = InputError(f"{self.path}: the definition of {name} is damaged or cut off")
        found = _LAYOUT.match(layout)
        if not found or found["unit"] is None or not 0 < int(found["length"]) <= 64 or depth > 8:
            raise unreadable
        try:
            scale, offset = float(found["scale"]), float(found["offset"])
        except ValueError:
            raise unreadable from None
        start, length = int(found["start"]), int(found["length"])
        little_endian = found["order"] == "1"
        end = start + length if little_endian else (start ^ 7) + length
        multiplexer, pages = self._multiplexing(name, message_id, found["page"])
        frame_id = message_id | EXTENDED if message_id > 0x7FF else message_id  # often unmarked
        return Signal(
            name=name,
            frame_id=frame_id,
            by_pgn=frame_id >= EXTENDED and (self._j1939 or frame_id & 0xFF == _J1939_ANY_SOURCE),
            unit=found["unit"],
            bytes_needed=-(-end // 8),
            little_endian=little_endian,
            shift=start if little_endian else -end % 8,
            length=length,
            signed=found["sign"] == "-",
            is_float=length in (32, 64) and (message_id, name.split(".")[1]) in self._floats,
            scale=scale,
            offset=offset,
            multiplexer=self._parse(multiplexer, depth + 1) if multiplexer else None,
            pages=pages,
        )

    def _multiplexing(
        self, name: str, message_id: int, page: str | None
    ) -> tuple[str, tuple[range, ...]]:
        if page is None:
            return "", ()
        message, signal = name.split(".")
        plain = self._switches.get(message, ""), f"{page}-{page}"
        switch, listed = self._pages.get((message_id, signal), plain)
        if f"{message}.{switch}" not in self._definitions:
            raise InputError(f"{self.path}: {name} is multiplexed, but its multiplexer is missing")
        spans = re.findall(r"(\d{1,19})\s*-\s*(\d{1,19})", listed)
        return f"{message}.{switch}", tuple(range(int(low), int(high) + 1) for low, high in spans)
