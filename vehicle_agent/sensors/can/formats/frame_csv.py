"""CSV with a frame in each row, from SavvyCAN, cabana, python-can or a CANedge's converter."""

import io
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from foreglance.tables import find_header, words_of
from vehicle_agent.sensors.can.frames import Frame, Wanted, marked_id
from vehicle_agent.sensors.damage import Damage


def _byte_cells(cells: list[str]) -> bytes:
    length = int(cells[0])
    payload = bytes([int(cell, 16) for cell in cells[1 : length + 1]])
    if len(payload) < length:
        raise ValueError("the row is cut off")
    return payload


def _hex(cells: list[str]) -> bytes:
    return bytes.fromhex(cells[0].lower().removeprefix("0x"))


def _base64(cells: list[str]) -> bytes:
    return b64decode(cells[0].strip(), validate=True)


@dataclass(frozen=True)
class Layout:
    """Its columns, by the words of their headings."""

    name: str
    time: str
    frame_id: str
    data: str
    payload: Callable[[list[str]], bytes]  # from the cells from `data` on
    channel: str = "bus"
    extended: str = "extended"
    id_base: int = 16
    seconds_per_unit: float = 1.0


_LAYOUTS = (
    Layout("SavvyCAN", "time stamp", "id", "len", _byte_cells, seconds_per_unit=1e-6),
    Layout("cabana", "time", "addr", "data", _hex, id_base=0),  # decimal, unless with 0x
    Layout("python-can CSV", "timestamp", "arbitration id", "data", _base64),
    Layout("CANedge CSV", "timestampepoch", "id", "databytes", _hex, "buschannel", "ide"),
)


def _layout_of(headings: list[str]) -> Layout | None:
    words = set(map(words_of, headings))
    return next((each for each in _LAYOUTS if {each.time, each.frame_id, each.data} <= words), None)


def frame_csv_kind(head: bytes) -> str | None:
    header = find_header(io.BytesIO(head), "", _layout_of)
    layout = header and _layout_of(header.cells)
    return layout.name if layout else None


def read_frame_csv(file: IO[bytes], wanted: Wanted, damage: Damage) -> Iterator[Frame]:
    header = find_header(file, damage.path, _layout_of)
    assert header
    layout, words = _layout_of(header.cells), list(map(words_of, header.cells))
    assert layout
    time_at, id_at, data_at = map(words.index, (layout.time, layout.frame_id, layout.data))
    channel_at = words.index(layout.channel) if layout.channel in words else None
    extended_at = words.index(layout.extended) if layout.extended in words else None
    error_at = words.index("error") if "error" in words else None

    @lru_cache(maxsize=8192)
    def id_of(text: str, flag: str) -> int:
        return marked_id(int(text, layout.id_base), flag.strip().lower() in ("1", "true"))

    for number, cells in header.rows:
        try:
            flag = "" if extended_at is None else cells[extended_at]
            frame_id = id_of(cells[id_at], flag)
            if wanted(frame_id) and (error_at is None or cells[error_at] != "1"):
                t = _seconds(cells[time_at], layout.seconds_per_unit)
                channel = "0" if channel_at is None else cells[channel_at].strip()
                yield t, channel, frame_id, layout.payload(cells[data_at:])
        except (ValueError, IndexError):
            if "".join(cells).strip():
                damage.add_line(number)


def _seconds(text: str, seconds_per_unit: float) -> float:
    if "+" in text and re.fullmatch(r"\d[.,]?\d{0,5}[eE]\+(0[6-9]|1\d)", text):
        raise ValueError("a spreadsheet has rounded the time, as in 1.66E+08")
    seconds = float(text.replace(",", ".")) * seconds_per_unit
    if not abs(seconds) < 1e14:
        raise ValueError("no possible time")
    return seconds / 1000 if seconds > 1e11 else seconds  # milliseconds since 1970
