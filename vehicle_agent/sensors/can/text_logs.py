"""Reads candump, ASC and SavvyCAN logs, a block at a time.

A line that is not a whole data frame is passed over, so titles, comments and a cut-off last line
do no harm. Only the frames that are wanted are decoded.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase

from vehicle_agent.sensors.can.dbc import EXTENDED
from vehicle_agent.sensors.can.decoder import Frame
from vehicle_agent.sensors.can.sifting import sifted

_BLOCK_BYTES = 2**20
_NEWLINES = bytes.maketrans(b"\r", b"\n")
_HEX = "[0-9A-Fa-f]"
_TIME = r"\d{1,12}(?:[.,]\d{1,9})?"

Wanted = Callable[[int], object]


@dataclass(frozen=True)
class Syntax:
    """The pattern's groups are time, channel, id and data, in the order that `groups` gives."""

    name: str
    pattern: str
    gaps: bytes  # what parts a line's words, besides white space
    id_words: tuple[int, ...]  # where the id can be among them, from 0
    groups: tuple[int, int, int, int] = (0, 1, 2, 3)
    seconds_per_unit: float = 1.0
    padding: bytes = b""  # bytes that mean nothing
    counted: bool = False  # the data starts with its length
    padded_ids: bool = False  # if not, eight digits mean a 29-bit id


_SYNTAXES = (
    Syntax(
        "candump",
        rf"\(({_TIME})\)[ \t]+(\S{{1,32}})[ \t]+({_HEX}{{3,8}})#(?:#{_HEX})?({_HEX}*)",
        gaps=b"#",
        id_words=(2,),
    ),
    # candump -ta, as it prints to a terminal
    Syntax(
        "candump",
        rf"\(({_TIME})\) +(\S{{1,32}}) +(?:[RT]X \S \S +)?({_HEX}{{3,8}}) +"
        rf"\[\d+\]((?: +{_HEX}{{2}}\b)*)",
        gaps=b"",
        id_words=(2, 5),
    ),
    # ASC: classic frames give their length and then their bytes; CAN FD puts more in between
    Syntax(
        "ASC",
        rf"(?m)^[ \t]*({_TIME})[ \t]+(?:CANFD +)?(\d+)[ \t]+(?:[RT]x +)?({_HEX}{{1,10}}[xX]?)[ \t]+"
        rf"(?:[RT]x[ \t]+[dD]|(?:[A-Za-z_]\w* +)?[01] [01] {_HEX})[ \t]+"
        rf"(\w{{1,2}}(?:[ \t]+{_HEX}{{1,3}}\b)*)",
        gaps=b"",
        id_words=(2, 3, 4),
        counted=True,
    ),
    Syntax(
        "SavvyCAN",
        rf"(?mi)^(\d{{1,18}})[,;\t]({_HEX}{{1,8}}[,;\t](?:true|false))[,;\t]"
        r"(?:[^\d,;\t\n][^,;\t\n]*[,;\t])?"  # the direction, which older versions lack
        rf"(\d+)[,;\t](\d{{1,2}}(?:[,;\t]{_HEX}{{1,2}})*)",
        gaps=b",;",
        padding=b'" ',
        id_words=(1,),
        groups=(0, 2, 1, 3),
        counted=True,
        seconds_per_unit=1e-6,
        padded_ids=True,
    ),
)


def syntax_of(head: bytes) -> Syntax | None:
    return next((each for each in _SYNTAXES if re.search(each.pattern, _text(head, each))), None)


def _text(head: bytes, syntax: Syntax) -> str:
    return head.translate(_NEWLINES, syntax.padding).decode("latin-1")


def text_frames(file: BufferedIOBase, head: bytes, wanted: Wanted) -> Iterator[Frame]:
    """The log's first frame, which sets its clock, and then every wanted one."""
    syntax = syntax_of(head)
    assert syntax
    opening = _text(head, syntax)
    base = 10 if re.search(r"(?im)^\W*base +dec", opening) else 16
    relative = re.search(r"(?i)timestamps +relative", opening)
    pattern, (time_at, channel_at, id_at, data_at) = re.compile(syntax.pattern), syntax.groups

    # A system's log may put its own words before each frame.
    lead = re.split(pattern, opening, maxsplit=1)[0].rpartition("\n")[2]
    shifts = 0, len(f"{lead}(".split()) - 1
    places = {place + shift for place in syntax.id_words for shift in shifts}

    @lru_cache(maxsize=8192)
    def identify(text: str) -> tuple[int, bool]:
        digits = re.split("[xX,;\t]", text)[0]
        number = int(digits, base)
        marked = text.lower().endswith(("x", "true")) or (
            len(digits) == 8 and not syntax.padded_ids
        )
        frame_id = number | EXTENDED if marked or number > 0x7FF else number
        return frame_id, bool(wanted(frame_id))

    @lru_cache(maxsize=8192)
    def may_be_wanted(word: bytes) -> bool:
        try:
            number = int(word.rstrip(b"xX"), base)
        except ValueError:
            return False
        if base == 10 and len(word) == 8:  # perhaps only the start of a longer one
            return True
        return bool(wanted(number) or wanted(number | EXTENDED))

    clock, first = 0.0, True
    for block in _whole_lines(file, syntax.padding):
        if relative:  # each line, frame or not, counts from the line before
            rows, clock = _with_absolute_times(block.decode("latin-1"), pattern, clock)
        else:
            lines = block if first else sifted(block, syntax.gaps, places, may_be_wanted)
            rows = pattern.findall(lines.decode("latin-1"))
        for row in rows:
            frame_id, is_wanted = identify(row[id_at])
            if is_wanted or first:
                t = float(row[time_at].replace(",", ".")) * syntax.seconds_per_unit
                yield Frame(t, row[channel_at], frame_id, _data(row[data_at], syntax, base))
                first = False


def _whole_lines(file: BufferedIOBase, padding: bytes) -> Iterator[bytes]:
    rest = b""
    # read1 hands over what a cut-off gzip stream holds before the error that follows it.
    while block := file.read1(_BLOCK_BYTES):
        lines, _, rest = (rest + block.translate(_NEWLINES, padding)).rpartition(b"\n")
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
    if not syntax.counted:
        digits = text.replace(" ", "")
        return bytes.fromhex(digits[: len(digits) & ~1])
    length, *cells = text.replace(",", " ").replace(";", " ").split()
    cells = cells[: int(length) if length.isdecimal() else 8]
    if length.isdecimal() and len(cells) < min(int(length), 8):
        return b""  # the line was cut, perhaps within a byte
    if base == 16:
        with suppress(ValueError):  # quick, but only for two digits each
            return bytes.fromhex(" ".join(cells))
    return bytes([int(cell, base) & 0xFF for cell in cells])
