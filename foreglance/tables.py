"""CSV as people save it: any usual separator, any letter case, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO

from foreglance.errors import InputError, Skipped

MOST_TITLE_LINES = 50
_LONGEST_LINE = 2**16


@dataclass(frozen=True)
class Table:
    headings: dict[str, str]  # as they were typed, for the columns that were found
    rows: Iterator[tuple[int, dict[str, str]]]  # the line's number, and its trimmed cells


def read_table(
    file: IO[bytes],
    name: object,
    required: Mapping[str, str],
    optional: Mapping[str, str] | None = None,
    skip: Skipped | None = None,
) -> Table:
    """Each column has a pattern for its heading, in lower case with spaces between the words.

    A row with too many cells is an error. With `skip` it is named instead, and comes out empty.
    """
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
    lines = iter(lambda: text.readline(_LONGEST_LINE).replace("\0", "\ufffd"), "")
    for number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            words = [re.sub(r"[\W_]+", " ", cell).strip().lower() for cell in cells]
            found = {
                key: [index for index, word in enumerate(words) if re.fullmatch(pattern, word)]
                for key, pattern in {**required, **(optional or {})}.items()
            }
            if not all(found[key] for key in required) or len(cells) < len(required):
                continue
            for key, indices in found.items():
                if len(indices) > 1:
                    rivals = " and ".join(cells[index].strip() for index in indices)
                    raise InputError(f"{name}: {rivals} could each be the {key}; keep one")
            columns = {key: indices[0] for key, indices in found.items() if indices}
            headings = {key: cells[index].strip() for key, index in columns.items()}
            return Table(headings, _rows(lines, separator, number, columns, len(cells), name, skip))
    raise InputError(
        f"{name}: no header row with the columns {', '.join(required)}; is it a CSV in UTF-8?"
    )


def _rows(
    lines: Iterator[str],
    separator: str,
    header_line: int,
    columns: dict[str, int],
    width: int,
    name: object,
    skip: Skipped | None,
) -> Iterator[tuple[int, dict[str, str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            number = header_line + reader.line_num
            if any(cell.strip() for cell in cells[width:]):
                if skip is None:
                    raise InputError(f"{name}: line {number} has more cells than the header")
                skip(f"{name}, line {number}", "it has more cells than the header")
                yield number, {}
                continue
            cells += [""] * (width - len(cells))
            row = {key: cells[index].strip() for key, index in columns.items()}
            if any(row.values()):
                yield number, row
    except csv.Error as error:
        raise InputError(f"{name}: line {header_line + reader.line_num}: {error}") from error


def seconds_in(text: str) -> float:
    """H:MM:SS, M:SS or seconds. A spreadsheet may have made 0:00:07 into 12:00:07 AM."""
    if text.replace(".", "", 1).isdecimal() and "." not in (text[0], text[-1]) and len(text) <= 20:
        return float(text)  # the usual case, at a fraction of the cost
    clock = re.sub(r"(?i)^12(:\d\d:\d\d) ?am$", r"0\1", text).replace(",", ".")
    if not re.fullmatch(r"\d{1,20}(:[0-5]?\d){0,2}(\.\d+)?([eE][-+]?0?\d)?", clock):
        raise ValueError(f"{text!r} is not a time")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(clock.split(":"))))
