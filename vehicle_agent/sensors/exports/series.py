"""Turns each quantity's samples into one stream of readings."""

import heapq
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from math import atan2, degrees, hypot, inf, isnan, nan
from operator import itemgetter

from foreglance.errors import InputError
from vehicle_agent.sensors.can.quantities import QUANTITIES
from vehicle_agent.sensors.damage import IMPOSSIBLE_VALUE, Damage
from vehicle_agent.sensors.position import MOVED_M, north_and_east_m
from vehicle_agent.sensors.steering import YawFromSteering
from vehicle_agent.sensors.vehicle import Reading

LONGEST_GAP_S = 10.0  # a value holds until the next, if that comes this soon


@dataclass
class Series:
    """Seconds from the file's start, and values in our units. Unknown is NaN."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, t: float, value: float) -> None:
        self.times.append(t)
        self.values.append(value)

    @property
    def has_values(self) -> bool:
        return not all(map(isnan, self.values))


def readings_of(found: dict[str, Series], damage: Damage) -> tuple[list[str], Iterator[Reading]]:
    """The fields of VehicleState that are given, and their readings in order of time."""
    for name, series in found.items():
        _drop_impossible(name, series, damage)
    if not found["speed"].has_values and "gnss_speed" in found:  # the OBD adapter was not on
        found["speed"] = found.pop("gnss_speed")
    if not found["speed"].has_values:
        raise InputError(f"{damage.path}: no row has a speed{damage.note()}")
    damage.report()
    found = {name: series for name, series in found.items() if series.has_values}
    if "heading" not in found and {"latitude", "longitude"} <= found.keys():
        found["heading"] = _headings(found["latitude"], found["longitude"])
    # Speed comes last of each moment, so that a row of `signals` has the rest.
    names = sorted(found, key=lambda name: name == "speed")
    readings = heapq.merge(*(_readings(name, found[name]) for name in names), key=itemgetter(0))
    fields = [each.field for name, each in QUANTITIES.items() if name in found]
    if "steering" in found and "yaw_rate" not in found:
        return fields, YawFromSteering().added_to(readings)
    return fields, iter(readings)


def _drop_impossible(name: str, series: Series, damage: Damage) -> None:
    quantity = QUANTITIES[name]
    for index, value in enumerate(series.values):
        if abs(value) > quantity.limit:
            damage.add(IMPOSSIBLE_VALUE, f"{name} at {series.times[index]:.1f} s")
            series.values[index] = nan
        elif value < 0 and name in ("speed", "gnss_speed"):
            series.values[index] = nan  # a phone gives −1 without a fix
        elif value == -1 and name == "heading":
            series.values[index] = nan


def _readings(name: str, series: Series) -> Iterator[Reading]:
    quantity = QUANTITIES[name]
    spans = pairwise(chain(series.times, [inf]))
    for (t, following), number in zip(spans, series.values, strict=True):
        gap_s = following - t if following - t <= LONGEST_GAP_S else 0
        value = None if isnan(number) else number if quantity.units else bool(number)
        yield Reading(t, quantity.field, value, max(quantity.lasts_s, gap_s + 0.1))


def _headings(latitudes: Series, longitudes: Series) -> Series:
    """At each fix, the direction in which the car then moves. At rest it keeps the last one."""
    longitude_at = dict(zip(longitudes.times, longitudes.values, strict=True))
    headings, anchor, heading = Series(), (nan, nan), nan
    waiting: list[float] = []
    for t, latitude in zip(latitudes.times, latitudes.values, strict=True):
        place = latitude, longitude_at.get(t, nan)
        if isnan(sum(place)):
            continue
        north, east = north_and_east_m(anchor, place) if waiting else (0, 0)
        if hypot(north, east) >= MOVED_M:
            last, heading = heading, degrees(atan2(east, north)) % 360
            for each in waiting:
                headings.add(each, heading if t - each <= LONGEST_GAP_S else last)
            waiting = []
        anchor = anchor if waiting else place
        waiting.append(t)
    for each in waiting:
        headings.add(each, heading)
    return headings
