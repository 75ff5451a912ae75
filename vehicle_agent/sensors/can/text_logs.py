"""Reads candump, ASC and SavvyCAN logs, a block at a time.

A line that is not a whole data frame is passed over, so titles, comments and a cut-off last line
do no harm. Only the frames that are wanted are decoded.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vehicle_agent.sensors.can.dbc import EXTENDED
from vehicle_agent.sensors.can.decoder import Frame

_BLOCK_BYTES = 2**20
_HEX = "[0-9A-Fa-f]"
_TIME = r"\d{1,12}(?:[.,]\d{1,9})?"

Wanted = Callable[[int], object]


@dataclass(frozen=True)
class Syntax:
    """The pattern's groups are time, channel, id and data, in the order that `groups` gives."""

    name: str
    pattern: str
    groups: tuple[int, int, int, int] = (0, 1, 2, 3)
    seconds_per_unit: float = 1.0
    padded_ids: bool = False  # if not, eight digits mean a 29-bit id


_SYNTAXES = (
    Syntax(
        "candump", rf"\(({_TIME})\)[ \t]+(\S{{1,32}})[ \t]+({_HEX}{{3,8}})#(?:#{_HEX})?({_HEX}*)"
    ),
    # candump -ta, as it prints to a terminal
    Syntax(
        "candump",
        rf"\(({_TIME})\) +(\S{{1,32}}) +(?:[RT]X \S \S +)?({_HEX}{{3,8}}) +"
        rf"\[\d+\]((?: +{_HEX}{{2}}\b)*)",
    ),
    # ASC: classic frames give their length and then their bytes; CAN FD puts more in between
    Syntax(
        "ASC",
        rf"(?m)^[ \t]*({_TIME})[ \t]+(?:CANFD +)?(\d+)[ \t]+(?:[RT]x +)?({_HEX}{{1,10}}[xX]?)[ \t]+"
        rf"(?:[RT]x[ \t]+[dD]|(?:[A-Za-z_]\w* +)?[01] [01] {_HEX})[ \t]+"
        rf"(\w{{1,2}}(?:[ \t]+{_HEX}{{1,3}}\b)*)",
    ),
    Syntax(
        "SavvyCAN",
        rf"(?mi)^(\d{{1,18}})[,;\t]({_HEX}{{1,8}}[,;\t](?:true|false))[,;\t](?:[RT]x[,;\t])?"
        rf"(\d+)[,;\t](\d{{1,2}}(?:[,;\t]{_HEX}{{1,2}})*)",
        groups=(0, 2, 1, 3),
        seconds_per_unit=1e-6,
        padded_ids=True,
    ),
)
_COUNTED = _SYNTAXES[2:]  # their data starts with its length


def syntax_of(head: bytes) -> Syntax | None:
    text = head.decode("latin-1").replace("\r", "\n")
    return next((syntax for syntax in _SYNTAXES if re.search(syntax.pattern, text)), None)


def text_frames(file: BufferedIOBase, head: bytes, wanted: Wanted) -> Iterator[Frame]:
    """The log's first frame, which sets its clock, and then every wanted one."""
    opening = head.decode("latin-1")
    syntax = syntax_of(head)
    assert syntax
    base = 10 if re.search(r"(?im)^\W*base +dec", opening) else 16
    relative = re.search(r"(?i)timestamps +relative", opening)
    pattern, (time_at, channel_at, id_at, data_at) = re.compile(syntax.pattern), syntax.groups

    @lru_cache(maxsize=8192)
    def identify(text: str) -> tuple[int, bool]:
        digits = re.split("[xX,;\t]", text)[0]
        number = int(digits, base)
        marked = text.lower().endswith(("x", "true")) or (
            len(digits) == 8 and not syntax.padded_ids
        )
        frame_id = number | EXTENDED if marked or number > 0x7FF else number
        return frame_id, bool(wanted(frame_id))

    clock, first = 0.0, True
    for block in _whole_lines(file):
        sifted = _sifted(block, identify) if syntax is _SYNTAXES[0] and not first else block
        rows: Iterable[tuple[str, ...]] = pattern.findall(sifted)
        if relative:  # each line, frame or not, counts from the line before
            rows, clock = _with_absolute_times(block, pattern, clock)
        for row in rows:
            frame_id, is_wanted = identify(row[id_at])
            if is_wanted or first:
                t = float(row[time_at].replace(",", ".")) * syntax.seconds_per_unit
                yield Frame(t, row[channel_at], frame_id, _data(row[data_at], syntax, base))
                first = False


def _sifted(block: str, identify: Callable[[str], tuple[int, bool]]) -> str:
    """The lines of a `candump -l` block with a wanted id, found without reading each line."""
    text = np.frombuffer(f"\n{' ' * 8}{block}\n".encode("latin-1"), np.uint8)
    marks, breaks = np.flatnonzero(text == ord("#")), np.flatnonzero(text == ord("\n"))
    before, which = np.unique(
        sliding_window_view(text, 8)[marks - 8].view(np.uint64), return_inverse=True
    )
    ids = (re.search(f"{_HEX}*$", each.tobytes().decode("latin-1")) for each in before)
    wanted = np.array([bool(each and each[0] and identify(each[0])[1]) for each in ids], bool)
    lines = np.unique(np.searchsorted(breaks, marks[wanted[which.ravel()]]))
    spans = zip((breaks[lines - 1] - 9).clip(0).tolist(), (breaks[lines] - 9).tolist(), strict=True)
    return "".join([block[start:end] for start, end in spans])


def _whole_lines(file: BufferedIOBase) -> Iterator[str]:
    rest = ""
    # read1 hands over what a cut-off gzip stream holds before the error that follows it.
    while block := file.read1(_BLOCK_BYTES):
        lines, _, rest = (rest + block.decode("latin-1").replace("\r", "\n")).rpartition("\n")
        rest = rest[-1024:]
        yield lines
    yield rest


def _with_absolute_times(
    block: str, pattern: re.Pattern[str], clock: float
) -> tuple[list[tuple[str, ...]], float]:
    rows = []
    for line in re.finditer(rf"(?m)^[ \t]*({_TIME})[ \t].*", block):
        clock += float(line[1].replace(",", "."))
        if frame := pattern.match(line[0]):
            rows.append((repr(clock), *frame.groups()[1:]))
    return rows, clock


def _data(text: str, syntax: Syntax, base: int) -> bytes:
    if syntax not in _COUNTED:
        digits = text.replace(" ", "")
        return bytes.fromhex(digits[: len(digits) & ~1])
    length, *cells = re.split(r"[\s,;]+", text)
    cells = cells[: int(length) if length.isdecimal() else 8]
    if length.isdecimal() and len(cells) < min(int(length), 8):
        return b""  # the line was cut, perhaps within a byte
    return bytes(int(cell, base) & 0xFF for cell in cells)
