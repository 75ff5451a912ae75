"""The options of every command that reads a CAN log."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import firmware_configs

if TYPE_CHECKING:
    from vehicle_agent.sensors.vehicle import Reading


def _option(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar)


_PROFILES = Path(firmware_configs.__file__).with_name("vehicles")
_BUILT_IN = ", ".join(sorted(path.stem for path in _PROFILES.glob("*.toml")))
_SIGNAL = "MESSAGE.SIGNAL"
_Turning = Annotated[str | None, _option("Positive to the left; -NAME inverts it.", _SIGNAL)]


@dataclass(frozen=True)
class CanOptions:
    vehicle: Annotated[str | None, _option(f"A TOML file, or {_BUILT_IN}.", "PROFILE")] = None
    dbc: Annotated[Path | None, _option("The car's DBC.", "FILE")] = None
    speed: Annotated[
        str | None, _option("The speed's signal, or its column in a table.", _SIGNAL)
    ] = None
    speed_unit: Annotated[str | None, _option("km/h, m/s or mph.", "UNIT")] = None
    yaw_rate: _Turning = None
    yaw_rate_unit: Annotated[str | None, _option("deg/s or rad/s.", "UNIT")] = None
    steering: _Turning = None
    steering_unit: Annotated[str | None, _option("deg or rad.", "UNIT")] = None
    channel: Annotated[str | None, _option("The bus to read, in a log of several.", "NAME")] = None

    @property
    def given(self) -> bool:
        return any(astuple(self))

    def read(self, log: Path | str) -> "tuple[list[str], Iterator[Reading]]":
        """The fields of VehicleState that the log gives, and its readings."""
        from vehicle_agent.sensors.vehicle_log import read_vehicle_log

        return read_vehicle_log(log, **vars(self))


def with_can_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of CanOptions in place of the command's `can_options` parameter."""
    own = dict(inspect.signature(command).parameters)
    del own["can_options"]
    shared = inspect.signature(CanOptions).parameters

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        options = CanOptions(**{name: values.pop(name) for name in shared})
        command(can_options=options, **values)

    parameters = [*own.values(), *shared.values()]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {each.name: each.annotation for each in parameters}
    return gather
