"""candump's log (`-l`, `-L`), and its terminal output with any timestamp (`-ta`, `-tA`, ...)."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from functools import lru_cache
from itertools import combinations, pairwise

from vehicle_agent.sensors.can.frames import Frame, Wanted, marked_id
from vehicle_agent.sensors.damage import Damage

_START = r"\(([-\d.,: ]{1,40})\)[ \t]+(\S{1,32})[ \t]+"
# (1700000000.000000) can0 100#1122, or ##1 before the data of CAN FD, or #R for a remote frame
_LOGGED = re.compile(
    _START + r"([\dA-Fa-f]{3,8})#(?:#[\dA-Fa-f]|[Rr]\d?)?([\dA-Fa-f]*)(?:_\w)?(?:\s|$)", re.ASCII
)
# (1700000000.000000)  can0  RX - -  100   [2]  11 22   '."'
_PRINTED = re.compile(
    _START + r"(?:[RT]X +\S +\S +)?([\dA-Fa-f]{3,8})[ \t]+[\[{](\w\w?)[\]}]"
    r"([\dA-Fa-f \t]*)(?:$|'|remote|(?<=E)RRORFRAME)",
    re.ASCII,
)
_UNTIMED = re.compile(r"(?m)^ *\w+ +[\dA-F]{3,8} +\[\d\d?\] ")


def is_candump(head: str) -> bool:
    return any(_LOGGED.search(line) or _PRINTED.search(line) for line in head.splitlines())


def lacks_timestamps(head: str) -> bool:
    return bool(_UNTIMED.search(head))


def read_candump(
    lines: Iterable[str], head: str, wanted: Wanted, damage: Damage
) -> Iterator[Frame]:
    deltas, clock = _has_deltas(head), 0.0
    logged, printed = _LOGGED.search, _PRINTED.search  # a system's log puts its own words first
    for number, line in enumerate(lines, 1):
        if found := logged(line) if "#" in line else None:
            stamp, channel, digits, data = found.groups()
            length = None
        elif found := printed(line):
            stamp, channel, digits, length, data = found.groups()
        else:
            if line.strip():
                damage.add_line(number)
            continue
        try:
            if deltas:
                clock += _seconds(stamp)
            if wanted(frame_id := _id_of(digits)):
                payload = bytes.fromhex(data) if length is None else _counted(data, length, line)
                yield clock if deltas else _seconds(stamp), channel, frame_id, payload
        except ValueError:
            damage.add_line(number)


@lru_cache(maxsize=8192)
def _id_of(digits: str) -> int:
    return marked_id(int(digits, 16), extended=len(digits) == 8)


def _counted(data: str, length: str, line: str) -> bytes:
    if "remote" in line or "ERRORFRAME" in line:
        return b""
    payload = bytes.fromhex(data)
    if len(payload) < min(int(length, 16), 8):
        raise ValueError("the line is cut off")
    return payload


def _seconds(stamp: str) -> float:
    try:
        return float(stamp)
    except ValueError:
        whole, _, fraction = stamp.replace(",", ".").partition(".")
        if ":" not in whole:
            return float(f"{whole}.{fraction}")
        moment = datetime.fromisoformat(whole).replace(tzinfo=timezone.utc)
        return moment.timestamp() + float(f"0.{fraction}")


def _has_deltas(head: str) -> bool:
    """`-td` and `-tz` both print (000.000000) at first, but only the times of `-tz` keep rising."""
    stamps = [float(each) for each in re.findall(r"\((\d{3}\.\d{6,9})\)", head)][1:]
    if len(stamps) < 2 or sorted(stamps)[len(stamps) // 2] >= 10:
        return False
    pairs = list(combinations(stamps[:: len(stamps) // 50 + 1], 2))
    if sum(earlier < later for earlier, later in pairs) >= 0.9 * len(pairs):
        return False
    falls = sum(later < earlier for earlier, later in pairwise(stamps))
    return falls > 1 or max(stamps) < 1.5 * min(stamps)
