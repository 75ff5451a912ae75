"""A vehicle profile: which signal of which DBC carries each quantity."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

import firmware_configs
from foreglance.documents import Document, RelativePath, read_toml
from foreglance.errors import InputError, did_you_mean
from vehicle_agent.sensors.can.quantities import QUANTITIES
from vehicle_agent.sensors.steering import TYPICAL_STEERING_RATIO, TYPICAL_WHEELBASE_M

BUILT_IN = Path(firmware_configs.__file__).parent / "vehicles"
_OTHER_NAMES = {"obd_ii": "obd2", "kia": "hyundai", "vw": "vw_mqb", "volkswagen": "vw_mqb"}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _spelt_out(value: Any) -> Any:
    return {"signal": value} if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
# Raw values, or their names in the DBC.
Values = Annotated[tuple[int | str, ...], BeforeValidator(_listed)]


class Condition(Document):
    signal: str
    on: Values = ()  # by default, all but 0


class Source(Document):
    signal: Names = ()  # one, or alternatives
    any: Names = ()
    mean: Names = ()
    sum: Names = ()
    sign: str | None = None  # a bit that is set when the value is negative
    dbc: RelativePath | None = None  # instead of the profile's
    unit: str | None = None  # instead of the DBC's
    invert: bool = False
    on: Values = ()  # by default, all but 0
    off: Values = ()  # if given, other values are unknown
    hold_s: float = Field(default=0, ge=0, le=10)  # from each switching on, as lamps flash
    valid_if: Annotated[Condition, BeforeValidator(_spelt_out)] | None = None
    stale_after_s: float | None = Field(default=None, gt=0, le=60)
    optional: bool = False  # left out where the DBC lacks it

    @model_validator(mode="after")
    def _one_expression(self) -> "Source":
        if len(list(filter(None, (self.signal, self.any, self.mean, self.sum)))) != 1:
            raise ValueError("give one of signal, any, mean and sum")
        return self


def _alternatives(value: Any) -> Any:
    return [_spelt_out(each) for each in _listed(value)]


Sources = Annotated[tuple[Source, ...], BeforeValidator(_alternatives), Field(min_length=1)]


class VehicleProfile(Document):
    format: Literal[1] = 1
    dbc: RelativePath | None = None
    channel: str | None = None  # for logs of several buses
    needs_polling: bool = False
    steering_ratio: float = Field(default=TYPICAL_STEERING_RATIO, gt=1, lt=50)
    wheelbase_m: float = Field(default=TYPICAL_WHEELBASE_M, gt=1, lt=12)
    signals: dict[str, Sources]

    @field_validator("signals")
    @classmethod
    def _known_quantities(cls, signals: dict[str, Sources]) -> dict[str, Sources]:
        if name := min(signals.keys() - QUANTITIES.keys(), default=None):
            raise ValueError(f"unknown quantity {name}{did_you_mean(name, QUANTITIES)}")
        if "speed" not in signals:
            raise ValueError("a profile must map speed")
        for name, sources in signals.items():
            if QUANTITIES[name].units:
                if any(each.any or each.hold_s for each in sources):
                    raise ValueError(f"{name} is a number, so it cannot take any or hold_s")
            elif any(each.mean or each.sum or each.sign for each in sources):
                raise ValueError(f"{name} is a flag, so it cannot take mean, sum or sign")
        return signals


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_profile(name_or_path: str, folder: Path = Path()) -> VehicleProfile:
    path = folder / name_or_path
    if not path.is_file() and not path.suffix:
        name = name_or_path.lower().replace("-", "_")
        name = _OTHER_NAMES.get(name, name)
        if name not in built_in_names():
            choices = ", ".join(built_in_names())
            raise InputError(
                f"no vehicle profile {name_or_path}; give a TOML file or one of {choices}"
            )
        path = BUILT_IN / f"{name}.toml"
    return read_toml(path, VehicleProfile, "vehicle profile")


def choose_profile(
    vehicle: str | None,
    dbc: Path | None = None,
    channel: str | None = None,
    **signals: tuple[str | None, str | None],
) -> VehicleProfile:
    """A profile with command-line choices laid over it. Signals are (name, unit) by quantity."""
    profile = load_profile(vehicle) if vehicle else None
    sources = dict(profile.signals) if profile else {}
    for quantity, (signal, unit) in signals.items():
        if signal:
            sources[quantity] = (Source(signal=(signal,)),)
        if unit and quantity in sources:
            sources[quantity] = tuple(
                each.model_copy(update={"unit": unit}) for each in sources[quantity]
            )
    if "speed" not in sources:
        raise InputError(
            "say how to read CAN: --vehicle PROFILE, or --dbc FILE --speed MESSAGE.SIGNAL; "
            "`vehicle-agent survey` lists a log's signals"
        )
    profile = profile or VehicleProfile(signals=sources)
    changes = {"dbc": dbc or profile.dbc, "channel": channel or profile.channel, "signals": sources}
    return profile.model_copy(update=changes)
