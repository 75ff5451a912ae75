"""Vector's ASC: hex or decimal, absolute or relative times, numeric or symbolic ids."""

import re
from collections.abc import Iterable, Iterator, Mapping

from vehicle_agent.sensors.can.frames import Frame, Wanted, marked_id
from vehicle_agent.sensors.damage import Damage

_TIME = r"\s*(-?\d{1,12}(?:[.,]\d{1,9})?)\s+"
_BYTES = r"([\dA-Fa-f \t]*)(?:$|(?<=\s)\w)"
# 0.5 1 100x Rx d 2 11 22  Length = 240000 BitCount = 124 ID = 256x
_CLASSIC = re.compile(_TIME + r"(\d+)\s+([\w:]+)\s+[RT]x\s+[dD]\s+(\w\w?)\b" + _BYTES, re.ASCII)
# 0.5 CANFD 1 Rx 100x NAME 1 0 2 2 11 22 and then timings. The numbers are BRS, ESI, DLC and length.
_FD = re.compile(
    _TIME + r"CANFD\s+(\d+)\s+[RT]x\s+([\w:]+)\s+(?:[A-Za-z_]\S*\s+)?[01]\s+[01]\s+\w\w?\s+"
    r"(\d\d?)\b" + _BYTES,
    re.ASCII,
)
_DECIMAL_ID = re.compile(r"\bID = (\d{1,10})(x?)")
_HEADER = re.compile(r"(?i)\s*($|//|date |base |(no )?internal events|(begin|end) triggerblock)")
# Statistics, status, error and remote frames, and other buses.
_EVENT = re.compile(
    _TIME + r"(\d+\s+(\w+\s+)?([A-Z][A-Za-z]{3}|[RT]x\s+r)|CANFD.*(ErrorFrame|TxRq)|(?!CANFD)[A-Z])"
)


def is_asc(head: str) -> bool:
    return any(_CLASSIC.match(line) or _FD.match(line) for line in head.splitlines()) or bool(
        re.search(r"(?im)^base +(hex|dec)\b", head)
    )


def read_asc(
    lines: Iterable[str], head: str, wanted: Wanted, damage: Damage, names: Mapping[str, int]
) -> Iterator[Frame]:
    """`names` gives the ids of messages, for a symbolic log that does not."""
    base = 10 if re.search(r"(?im)^\W*base +dec", head) else 16
    relative = bool(re.search(r"(?i)timestamps +relative", head))
    ids: dict[str, int] = {}
    clock = 0.0
    classic, fd = _CLASSIC.match, _FD.match
    for number, line in enumerate(lines, 1):
        if relative and (timed := re.match(_TIME, line)):  # from the line before, frame or not
            clock += float(timed[1].replace(",", "."))
        found = classic(line) or fd(line)
        if not found:
            if not (_HEADER.match(line) or _EVENT.match(line)):
                damage.add_line(number)
            continue
        stamp, channel, word, length, data = found.groups()
        if word not in ids:
            ids[word] = _id_of(word, line, base, names)
        if wanted(frame_id := ids[word]):
            try:
                count = int(length) if found.re is _FD else min(int(length, base), 8)
                payload = _payload(data, count, base)
            except ValueError:
                damage.add_line(number)
                continue
            yield clock if relative else float(stamp.replace(",", ".")), channel, frame_id, payload


def _id_of(word: str, line: str, base: int, names: Mapping[str, int]) -> int:
    """−1 for a name that nothing explains. A name such as ACC can look like a number."""
    if not word[0].isdigit():
        if given := _DECIMAL_ID.search(line):
            return marked_id(int(given[1]), bool(given[2]))
        if (name := word.rpartition(":")[2]) in names:
            return names[name]
    try:
        return marked_id(int(word.rstrip("xX")[:12], base), word[-1] in "xX")
    except ValueError:
        return -1


def _payload(data: str, count: int, base: int) -> bytes:
    cells = data.split()[:count]
    if len(cells) < count:
        raise ValueError("the line is cut off")
    if base == 16:
        return bytes.fromhex(" ".join(cells))
    return bytes([int(cell) for cell in cells])
