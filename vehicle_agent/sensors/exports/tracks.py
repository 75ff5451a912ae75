"""GNSS tracks: GPX through gpxpy, and NMEA 0183 through pynmea2."""

import re
from collections.abc import Iterable, Iterator
from datetime import timezone
from itertools import pairwise
from math import hypot, isnan, nan
from typing import Any, NamedTuple

from foreglance.errors import InputError, describe
from foreglance.tables import lines_of
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.clock import on_one_clock
from vehicle_agent.sensors.damage import IMPOSSIBLE_TIME
from vehicle_agent.sensors.exports.series import LONGEST_GAP_S, Series
from vehicle_agent.sensors.position import north_and_east_m

MAX_GPX_BYTES = 64 * 2**20
_KMH_PER_KNOT = 1.852
_SENTENCE = re.compile(r"\$[A-Z]\w+,[^*$\s]*(\*\w\w)?")  # apps put their own words around it


class Fix(NamedTuple):
    """NaN where the track does not say."""

    stamp: float
    latitude: float = nan
    longitude: float = nan
    speed: float = nan  # km/h
    heading: float = nan


def read_track(fixes: Iterable[Fix], file: LogFile) -> dict[str, Series]:
    track = [fix._replace(stamp=t) for t, fix in on_one_clock(fixes, file.damage)]
    if all(isnan(fix.latitude) for fix in track):
        raise InputError(f"{file.path}: the track has no point with a time and a position")
    found = {name: Series() for name in ("latitude", "longitude", "heading", "speed")}
    # Where a point has no speed, the way to the next gives it. The last takes the one before.
    speeds = [_speed_between(*pair) for pair in pairwise(track)]
    for fix, estimate in zip(track, [*speeds, *(speeds[-1:] or [nan])], strict=True):
        fix = fix._replace(speed=estimate) if isnan(fix.speed) else fix
        for name, series in found.items():
            series.add(fix.stamp, getattr(fix, name))
    return found


def _speed_between(start: Fix, end: Fix) -> float:
    metres = hypot(*north_and_east_m(start[1:3], end[1:3]))
    seconds = end.stamp - start.stamp
    return 3.6 * metres / seconds if 0 < seconds <= 6 * LONGEST_GAP_S else nan


def gpx_fixes(file: LogFile) -> Iterator[Fix]:
    import gpxpy

    with file.reading() as opened:
        content = opened.read(MAX_GPX_BYTES + 1)
    if len(content) > MAX_GPX_BYTES or b"<!ENTITY" in content:
        raise InputError(f"{file.path}: a GPX file may hold at most 64 MB, and no XML entities")
    try:
        gpx = gpxpy.parse(content.decode("utf-8-sig", "replace").lstrip())
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(
            f"{file.path}: the GPX is cut off or damaged ({describe(error)})"
        ) from error
    for number, point in enumerate(gpx.walk(only_points=True), 1):
        if point.time is None:
            file.damage.add(IMPOSSIBLE_TIME, f"point {number} has none")
            continue
        # GPX 1.1 has speed and course only in extensions, which each maker names alike.
        extra = {
            str(each.tag).rpartition("}")[2].lower(): each.text
            for extension in point.extensions
            for each in extension.iter()
        }
        speed = _first_number(point.speed, extra.get("speed"))
        heading = _first_number(point.course, extra.get("course"), extra.get("bearing"))
        stamp = point.time.replace(tzinfo=point.time.tzinfo or timezone.utc).timestamp()
        yield Fix(stamp, point.latitude, point.longitude, 3.6 * speed, heading)


def nmea_fixes(file: LogFile) -> Iterator[Fix]:
    """One for each moment, from whichever of RMC, GGA, GNS, GLL and VTG the receiver sends."""
    import pynmea2

    fix = None
    with file.reading() as opened:
        for number, line in enumerate(lines_of(opened), 1):
            try:
                if not (found := _SENTENCE.search(line)):
                    raise ValueError("no sentence")
                if found[0][3:6] in ("RMC", "GGA", "GNS", "GLL", "VTG"):
                    stamp, values = _nmea_values(pynmea2.parse(found[0]))
                    if stamp is not None and (fix is None or stamp != fix.stamp):
                        yield from [fix] if fix else []
                        fix = Fix(stamp)
                    fix = fix and fix._replace(**values)
            except (ValueError, AttributeError, TypeError):  # pynmea2 leaves bad fields as text
                if line.strip():
                    file.damage.add_line(number)
    yield from [fix] if fix else []


def _nmea_values(sentence: Any) -> tuple[float | None, dict[str, float]]:
    """The time of day, and what the sentence says. Without a fix it says nothing."""
    stamp, values = None, {}
    if sentence.sentence_type == "VTG":
        values["speed"] = _first_number(sentence.spd_over_grnd_kmph)
        values["heading"] = _first_number(sentence.true_track)
        values = {} if sentence.faa_mode == "N" else values
    elif time := sentence.timestamp:
        stamp = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        # pynmea2's own test of RMC also wants a navigation status, which receivers leave void.
        is_rmc = sentence.sentence_type == "RMC"
        has_fix = sentence.status == "A" if is_rmc else getattr(sentence, "is_valid", True)
        if has_fix and sentence.lat and sentence.lon:
            values = {"latitude": sentence.latitude, "longitude": sentence.longitude}
            if is_rmc:
                values["speed"] = _KMH_PER_KNOT * _first_number(sentence.spd_over_grnd)
                values["heading"] = _first_number(sentence.true_course)
    return stamp, {name: value for name, value in values.items() if not isnan(value)}


def _first_number(*given: Any) -> float:
    for each in given:
        try:
            return float(each)
        except (TypeError, ValueError):
            continue
    return nan
