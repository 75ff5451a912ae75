"""PCAN's TRC, versions 1.0 to 3.0."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from vehicle_agent.sensors.can.frames import Frame, Wanted, marked_id
from vehicle_agent.sensors.damage import Damage

# By the letters of $COLUMNS: number, offset in ms, type, bus, id, direction, and DLC or length.
_CELLS = {
    "N": r"\d+\)?",
    "O": r"(?P<ms>-?[\d.,]{1,24})",
    "T": r"(?:DT|F[DBE]|BI)",
    "B": r"(?P<bus>\d+)",
    "I": r"(?P<id>[\dA-Fa-f]{3,8})",
    "d": r"[RT]x",
    "L": r"(?P<length>\d{1,4})",
}
# Versions before 2.0 do not list their columns, and 1.0 does not give its version.
_COLUMNS = {"1.0": "NOIL", "1.1": "NOdIL", "1.2": "NOBdIL", "1.3": "NOBdIRL"}
# Comments, status, error and remote frames, and CAN XL.
_EVENT = re.compile(
    r"\s*($|;|(\d+\)?\s+)?[\d.,]+\s+(\d+\s+)?(ST|E[CRV]|RR|XL|Warng|Error|F{8})\s)|.* (RTR|ERROR)\b"
)


def is_trc(head: str) -> bool:
    return ";$FILEVERSION" in head[:256] or head.lstrip().startswith(";##")


def read_trc(lines: Iterable[str], head: str, wanted: Wanted, damage: Damage) -> Iterator[Frame]:
    columns = _columns_of(head)
    cells = r"[ \t]+".join(_CELLS.get(letter, r"\S+") for letter in columns)
    match = re.compile(rf"[ \t]*{cells}\b", re.ASCII).match
    for number, line in enumerate(lines, 1):
        try:
            if not (found := match(line)):
                raise ValueError("not a frame")
            if wanted(frame_id := _id_of(found["id"])):
                payload = bytes.fromhex(line[found.end() :])
                if len(payload) < min(int(found["length"]), 8):
                    raise ValueError("the line is cut off")
                t = float(found["ms"].replace(",", ".")) / 1000
                yield t, found["bus"] if "B" in columns else "1", frame_id, payload
        except ValueError:
            if not _EVENT.match(line):
                damage.add_line(number)


def _columns_of(head: str) -> str:
    """Their letters, up to the data."""
    if listed := re.search(r";\$COLUMNS=([\w,]{1,60}),D", head):
        columns = listed[1].replace(",", "").replace("l", "L")
    else:
        version = re.search(r";\$FILEVERSION=([\d.]*)", head)
        columns = _COLUMNS.get(version[1] if version else "1.0", "")
    if any(columns.count(letter) != 1 for letter in "OIL"):
        raise ValueError("its header does not give its columns")
    return columns


@lru_cache(maxsize=8192)
def _id_of(digits: str) -> int:
    return marked_id(int(digits, 16), extended=len(digits) > 4)
