"""Turns CAN frames into readings in our units."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from foreglance.errors import InputError
from vehicle_agent.sensors.can.dbc import Dbc, Signal
from vehicle_agent.sensors.can.profile import Source, VehicleProfile
from vehicle_agent.sensors.can.quantities import QUANTITIES, Quantity
from vehicle_agent.sensors.vehicle import Reading

_UNDERSTEER_S2_M = 0.003


class Frame(NamedTuple):
    t: float
    channel: str
    frame_id: int  # with dbc.EXTENDED set for 29 bits
    data: bytes


@dataclass(frozen=True)
class Mapping:
    quantity: Quantity
    source: Source
    signal: Signal
    validity: Signal | None
    factor: float

    def read(self, t: float, data: bytes) -> Reading | None:
        raw, quantity, source = self.signal.raw(data), self.quantity, self.source
        if raw is None:
            return None
        value: float | bool | None
        if self.validity and not self.validity.raw(data):
            value = None
        elif source.off and raw not in source.on + source.off:
            return None
        elif not quantity.units:
            value = (raw in source.on if source.on else raw != 0) != source.invert
        else:
            number = self.signal.physical(raw)
            if number is None or not abs(number * self.factor) <= quantity.limit:
                return None
            value = number * self.factor
            if quantity.field == "speed_kmh":
                value = abs(value)  # some cars count reversing as negative
        return Reading(t, quantity.field, value, source.stale_after_s or quantity.lasts_s)


class Decoder:
    def __init__(self, profile: VehicleProfile) -> None:
        self.profile = profile
        self.mappings = list(_resolve(profile))
        self._estimates_yaw = "steering" in profile.signals and "yaw_rate" not in profile.signals
        self._speed_m_s = 0.0
        self.mappings_for = lru_cache(maxsize=8192)(self._mappings_for)

    @property
    def fields(self) -> list[str]:
        """Of VehicleState, in its order."""
        return [each.field for name, each in QUANTITIES.items() if name in self.profile.signals]

    def decode(self, t: float, frame_id: int, data: bytes) -> list[Reading]:
        known = []
        for mapping in self.mappings_for(frame_id):
            if reading := mapping.read(t, data):
                known.append(reading)
        return known + self._yaw_from_steering(known) if self._estimates_yaw else known

    def _yaw_from_steering(self, readings: list[Reading]) -> list[Reading]:
        """A bicycle model with a typical car's understeer, for cars that send no yaw rate."""
        estimates = []
        for t, field, value, lasts_s in readings:
            if field == "speed_kmh":
                self._speed_m_s = (value or 0) / 3.6
            elif field == "steering_deg" and value is not None:
                length_m = self.profile.wheelbase_m + _UNDERSTEER_S2_M * self._speed_m_s**2
                yaw_rate = value / self.profile.steering_ratio * self._speed_m_s / length_m
                estimates.append(Reading(t, "yaw_rate_deg_s", yaw_rate, lasts_s))
        return estimates

    def _mappings_for(self, frame_id: int) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.signal.carried_by(frame_id)]


def _resolve(profile: VehicleProfile) -> Iterator[Mapping]:
    open_dbc = cache(Dbc)
    for name, source in profile.signals.items():
        path, quantity = source.dbc or profile.dbc, QUANTITIES[name]
        if path is None:
            raise InputError(f"{source.signal[0]} needs the car's DBC: give --dbc FILE, or set dbc")
        dbc = open_dbc(path)
        for signal in map(dbc.signal, source.signal):
            unit = source.unit or signal.unit
            factor = quantity.factor(unit) if quantity.units else 1.0
            if factor is None:
                cause = f"the unknown unit {unit!r}" if unit else "no unit"
                raise InputError(
                    f"{path}: {signal.name} has {cause}; give --{name.replace('_', '-')}-unit "
                    f"(or `unit` in the profile) as {quantity.usual_units}"
                )
            validity = dbc.signal(source.valid_if) if source.valid_if else None
            if validity and validity.frame_id != signal.frame_id:
                raise InputError(f"{path}: {validity.name} is not in the message of {signal.name}")
            yield Mapping(quantity, source, signal, validity, -factor if source.invert else factor)
