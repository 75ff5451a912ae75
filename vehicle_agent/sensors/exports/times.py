"""A table's time column: which it is, and what its cells mean."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from foreglance.errors import InputError
from foreglance.tables import seconds_in
from vehicle_agent.sensors.exports.headings import spaced

_DAY_S = 86400
_SECONDS_PER = {
    "s|secs?|seconds?|sek": 1.0,
    "ms|msecs?|millis|milli ?seconds?": 1e-3,
    "[uµμ]s|[uµμ]secs?|micros|micro ?seconds?": 1e-6,
    "ns|nsecs?|nanos|nano ?seconds?": 1e-9,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "days": float(_DAY_S),
}
_TIME = re.compile(
    r"^t\b|\b(time|timestamps?|datetime|elapsed|zeit|temps|tiempo)\b"
    r"|^(seconds?|millis|milliseconds|date|utc|epoch)\b"
)
_PLAIN_WORD = re.compile(
    "t|time|stamps?|timestamps?|date|datetime|elapsed|utc|epoch|device|gps|local|log|logging|unix"
    "|system|relative|rel|absolute|session|in|iso|offset|" + "|".join(_SECONDS_PER)
)
_CLOCK = re.compile(
    r"(?i)(?<![\d:])(\d\d?):([0-5]?\d):([0-5]?\d|60)(?:[.,:](\d+))? ?(?:([ap])\.?m\b\.?)? ?"
    r"(?:z|(?:gmt|utc)?([-+])(\d\d):?(\d\d)?|gmt|utc)?(?![\d:])"
)
_LONGEST_STEP_S = 10  # past it a speed is stale before the next one comes


def time_columns(headings: Sequence[str]) -> list[int]:
    """Those that may be the time. "Time since start" counts only where nothing is plainer."""
    words = [spaced(each) for each in headings]
    found = [index for index, each in enumerate(words) if _TIME.search(each)]
    plain = [index for index in found if all(map(_PLAIN_WORD.fullmatch, words[index].split()))]
    return plain or found[:1]


class TimeReader:
    """Reads cells in order as numbers, and then says how many seconds one of those is."""

    def __init__(self, heading: str, unit: str, path: Path) -> None:
        self._heading, self._unit, self._path = heading, unit, path
        self._is_clock = False
        self._date, self._days = "", 0

    def read(self, text: str) -> float:
        is_clock = ":" in text
        if is_clock and (clock := _CLOCK.search(text)):
            before, after = text[: clock.start()], text[clock.end() :]
            seconds = -_seconds_of_day(clock) if before == "-" else _seconds_of_day(clock)
            seconds += _DAY_S * self._days_since_first(f"{before} {after}".strip(" T,-_"))
        else:
            seconds = -seconds_in(text[1:]) if text.startswith(("-", "−")) else seconds_in(text)
        self._is_clock |= is_clock
        return seconds

    def _days_since_first(self, day: str) -> int:
        """Only a change of date matters, so 03/05/2024 need not be read as March or as May."""
        if day != self._date and self._date:
            steps = _days_between(self._date, day)
            if len(steps) > 1 and not steps & {0, 1, -1}:
                raise InputError(
                    f"{self._path}: in {self._date} and {day}, does the day or the month come "
                    "first? Write dates as YYYY-MM-DD"
                )
            # A month in another language is left to the clock, which knows midnight.
            self._days += min(steps, key=abs, default=0)
        self._date = day
        return self._days

    def seconds_per_unit(self, stamps: Sequence[float]) -> float:
        """`stamps` are those of the rows that have a speed."""
        if self._is_clock:
            return 1.0
        usual = median_low(stamps)
        step = median_low([b - a for a, b in pairwise(stamps) if b > a] or [0])
        words = spaced(f"{self._heading} {self._unit}")
        for name, seconds in _SECONDS_PER.items():
            if re.search(rf"\b({name})\b", words) and abs(usual) * seconds < 1e11:
                if seconds < 1 and 0 < step * seconds <= 1.001e-3 and any(x % 1 for x in stamps):
                    raise InputError(
                        f"{self._path}: {self._heading} goes up in steps of {step:g}; if 1,000 or "
                        "1.000 means a thousand, save it without the separator"
                    )
                return seconds
        for seconds in (1e-3, 1e-6, 1e-9):  # since 1970
            if 1e9 < usual * seconds < 4e9 and step * seconds < _LONGEST_STEP_S:
                return seconds
        # A spreadsheet counts days since 1900, and a time of day as a fraction of one.
        if 0 < step * _DAY_S < 40 and (25_000 < usual < 75_000 or 100 * step < usual < 1):
            return _DAY_S
        if step >= _LONGEST_STEP_S or (self._unit and usual < 1e9):
            raise InputError(
                f"{self._path}: {self._heading} goes up in steps of {step:g}: seconds or not? "
                "Call the column time_s or time_ms"
            )
        return 1.0


def _seconds_of_day(clock: re.Match[str]) -> float:
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    zone = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-60 if sign == "-" else 60)
    return hours * 3600 + int(minute) * 60 + float(f"{second}.{fraction}") - zone


def _days_between(earlier: str, later: str) -> set[int]:
    """Read with the day first and with the month first."""
    from dateutil.parser import parse

    def read(text: str, day_first: bool) -> date:
        day_first = day_first and not text[:4].isdecimal()  # after a year comes the month
        moment: datetime = parse(text, dayfirst=day_first, ignoretz=True)
        return moment.date()

    try:
        return {(read(later, each) - read(earlier, each)).days for each in (False, True)}
    except (ValueError, OverflowError):
        return set()
