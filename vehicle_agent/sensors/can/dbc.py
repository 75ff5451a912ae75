"""Looks up single signals in a DBC.

cantools refuses a whole file for one flaw, and so many of opendbc's. This indexes the names, and
parses only the signals that are asked for. It is tested equal to cantools.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foreglance.errors import InputError, did_you_mean
from vehicle_agent.sensors.can.dbc_text import dbc_text
from vehicle_agent.sensors.can.frames import EXTENDED, marked_id
from vehicle_agent.sensors.can.signal import Signal

_DEFINITION = re.compile(
    r"^[ \t]*(?:BO_[ \t]+(\d{1,10})[ \t]+(\w+)[ \t]*:|SG_[ \t]+(\w+)(.*))", re.MULTILINE
)
_LAYOUT = re.compile(
    r"""\s*(?:m(?P<page>\d{1,9}))?[Mm]?\s*:\s*(?P<start>\d{1,4})\s*\|\s*(?P<length>\d{1,4})\s*
    @\s*(?P<order>[01])\s*(?P<sign>[+-])\s*\((?P<scale>[^,)]+),(?P<offset>[^,)]+)\)
    [^"]*(?:"(?P<unit>[^"]*)")?""",
    re.VERBOSE,
)
_J1939_MARK = re.compile(r'"ProtocolType"\s+"J1939"|_DEF_DEF_\s+"VFrameFormat"\s+"J1939PG"')
_FLOAT = re.compile(r"SIG_VALTYPE_\s+(\d{1,10})\s+(\w+)\b[\s:]*[12]")
_PAGES = re.compile(r"SG_MUL_VAL_\s+(\d{1,10})\s+(\w+)\s+(\w+)([^;\n]*)")
_LABELS = re.compile(r"VAL_(?<!_VAL_)[ \t]+(\d{1,10})[ \t]+(\w+)(.*)")
# Vector's tools cut a name at 32 characters, and keep the whole one in an attribute.
_LONG_NAME = re.compile(r'LongSymbol"\s+(?:BO_|SG_)\s+(\d{1,10})\s+(?:(\w+)\s+)?"(\w+)"')
_MOST_SUGGESTED = 8
_J1939_ANY_SOURCE = 0xFE


class Dbc:
    def __init__(self, path: Path) -> None:
        self.path = path
        text, missing = dbc_text(path)
        self._import_hint = ""
        if missing:
            self._import_hint = f"; it imports {missing[0]}, which must be in its folder"
        self._definitions: dict[str, tuple[int, str, str]] = {}  # the id, short name and layout
        self._short_names: dict[str, str] = {}
        self._switches: dict[int, str] = {}  # each message's multiplexer
        self.message_ids: dict[str, int] = {}
        long_names = {(int(n), short): long for n, short, long in _LONG_NAME.findall(text)}
        message_id, short_message, message = 0, "", ""
        for number, title, signal, layout in _DEFINITION.findall(text):
            if title:
                message_id, short_message = int(number), title
                message = long_names.get((message_id, ""), title)
                self.message_ids.setdefault(message, marked_id(message_id))
            elif message:
                name = f"{message}.{long_names.get((message_id, signal), signal)}"
                self._definitions.setdefault(name, (message_id, signal, layout))
                if long_names:
                    self._short_names[f"{short_message}.{signal}"] = name
                    self._short_names[f"{message}.{signal}"] = name
                if layout.partition(":")[0].strip() in ("M", "m"):
                    self._switches.setdefault(message_id, signal)
        if not self._definitions:
            hint = self._import_hint or "; expected a DBC file, in UTF-8 or ANSI"
            raise InputError(f"{path}: no signals found{hint}")
        self._j1939 = "J1939" in text and bool(_J1939_MARK.search(text))
        self._floats = {(int(number), signal) for number, signal in _FLOAT.findall(text)}
        self._pages = {(int(n), signal): rest for n, signal, *rest in _PAGES.findall(text)}
        self._labels = {(int(n), signal): rest for n, signal, rest in _LABELS.findall(text)[::-1]}

    def signal(self, typed: str) -> Signal:
        """By `MESSAGE.SIGNAL`, in any case. The message may be left out if that is unambiguous."""
        if typed in self._definitions or typed in self._short_names:
            return self._parse(self._short_names.get(typed, typed))
        names, alike = self._names_of(typed), self._names_with(typed)
        if len(names) == 1:
            return self._parse(names[0])
        choices = ", ".join((names or alike)[:_MOST_SUGGESTED])
        if names:
            raise InputError(f"{self.path}: {typed} is ambiguous; choose from {choices}")
        hint = f"; it has {choices}" if alike else did_you_mean(typed, self._definitions)
        raise InputError(f"{self.path} has no signal {typed}{self._import_hint or hint}")

    def lacks(self, typed: str) -> bool:
        """False while an imported file is missing, as that might have the signal."""
        return not (self._import_hint or typed in self._short_names or self._names_of(typed))

    def signals_with(self, text: str) -> Iterator[Signal]:
        """Those whose names hold `text`, without the damaged ones."""
        for name in self._names_with(text):
            with suppress(InputError):
                yield self._parse(name)

    def _names_of(self, typed: str) -> list[str]:
        wanted, alike = typed.strip().lower(), self._names_with(typed)
        return [name for name in alike if wanted in (name.lower(), name.lower().split(".")[1])]

    def _names_with(self, text: str) -> list[str]:
        wanted = text.strip().lower()
        return [name for name in self._definitions if wanted in name.lower()]

    def _parse(self, name: str, depth: int = 0) -> Signal:
        message_id, short_name, layout = self._definitions[name]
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
        multiplexer, pages = self._multiplexing(name, found["page"])
        frame_id = marked_id(message_id)  # 29-bit ids are often unmarked
        labels = self._labels.get((message_id, short_name), "")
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
            is_float=length in (32, 64) and (message_id, short_name) in self._floats,
            scale=scale,
            offset=offset,
            multiplexer=self._parse(multiplexer, depth + 1) if multiplexer else None,
            pages=pages,
            labels=tuple(
                (int(raw) % 2**length, label)
                for raw, label in re.findall(r'(-?\d{1,20}) *"([^"]*)"', labels)
            ),
        )

    def _multiplexing(self, name: str, page: str | None) -> tuple[str, tuple[range, ...]]:
        if page is None:
            return "", ()
        message_id, short_name, _ = self._definitions[name]
        plain = self._switches.get(message_id, ""), f"{page}-{page}"
        switch, listed = self._pages.get((message_id, short_name), plain)
        switch = f"{name.partition('.')[0]}.{switch}"
        if (switch := self._short_names.get(switch, switch)) not in self._definitions:
            raise InputError(f"{self.path}: {name} is multiplexed, but its multiplexer is missing")
        spans = re.findall(r"(\d{1,19})\s*-\s*(\d{1,19})", listed)
        return switch, tuple(range(int(low), int(high) + 1) for low, high in spans)
