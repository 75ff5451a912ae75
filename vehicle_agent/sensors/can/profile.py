"""A vehicle profile: which signal of which DBC carries each quantity."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

import firmware_configs
from foreglance.documents import Document, RelativePath, read_toml
from foreglance.errors import InputError, did_you_mean
from vehicle_agent.sensors.can.quantities import QUANTITIES

BUILT_IN = Path(firmware_configs.__file__).parent / "vehicles"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Source(Document):
    signal: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
    dbc: RelativePath | None = None  # instead of the profile's
    unit: str | None = None  # instead of the DBC's
    invert: bool = False
    on: Annotated[tuple[int, ...], BeforeValidator(_listed)] = ()  # raw values; by default, not 0
    off: Annotated[tuple[int, ...], BeforeValidator(_listed)] = ()  # if given, the rest is unknown
    valid_if: str | None = None  # a flag in the same message
    stale_after_s: float | None = Field(default=None, gt=0, le=60)


def _spelt_out(value: Any) -> Any:
    return {"signal": value} if isinstance(value, str | list) else value


class VehicleProfile(Document):
    format: Literal[1] = 1
    dbc: RelativePath | None = None
    channel: str | None = None  # for logs of several buses
    needs_polling: bool = False
    steering_ratio: float = Field(default=15.0, gt=1, lt=50)
    wheelbase_m: float = Field(default=2.7, gt=1, lt=12)
    signals: dict[str, Annotated[Source, BeforeValidator(_spelt_out)]]

    @field_validator("signals")
    @classmethod
    def _known_quantities(cls, signals: dict[str, Source]) -> dict[str, Source]:
        for name in signals.keys() - QUANTITIES.keys():
            raise ValueError(f"unknown quantity {name}{did_you_mean(name, QUANTITIES)}")
        if "speed" not in signals:
            raise ValueError("a profile must map speed")
        return signals


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_profile(name_or_path: str, folder: Path = Path()) -> VehicleProfile:
    path = folder / name_or_path
    if not path.is_file() and not path.suffix:
        name = name_or_path.lower().replace("obd-ii", "obd2")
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
            sources[quantity] = Source(signal=(signal.removeprefix("-"),), invert=signal[0] == "-")
        if unit and quantity in sources:
            sources[quantity] = sources[quantity].model_copy(update={"unit": unit})
    if "speed" not in sources:
        raise InputError(
            "say how to read CAN: --vehicle PROFILE, or --dbc FILE --speed MESSAGE.SIGNAL; "
            "`vehicle-agent survey` lists a log's signals"
        )
    profile = profile or VehicleProfile(signals=sources)
    changes = {"dbc": dbc or profile.dbc, "channel": channel or profile.channel, "signals": sources}
    return profile.model_copy(update=changes)
