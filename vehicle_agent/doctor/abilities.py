"""Which warnings and labels this car's signals support."""

from collections.abc import Iterator
from contextlib import suppress

from foreglance.errors import InputError
from vehicle_agent.doctor.finding import Finding
from vehicle_agent.live.config import Config
from vehicle_agent.sensors.can.decoder import Decoder

_LANE = "lane_offset", "road camera"
_COURSE = "yaw_rate", "steering"
# Each ability works with any one of its sets of sources.
_NEEDS: dict[str, list[set[str]]] = {
    "manoeuvre notices": [set()],
    "attention warnings": [set()],
    "silence when parked": [{"speed"}],
    "unsignalled warning": [{"left_signal", "right_signal", each} for each in _LANE + _COURSE],
    "lane drift warning": [{source} for source in _LANE],
    "blind spot warning": [{"left_blind_spot", "right_blind_spot"}],
    "turn labels": [{"speed", source} for source in (*_COURSE, "heading")],
    "lane change labels": [{"speed", source} for source in _LANE + _COURSE],
}


def abilities(config: Config) -> Iterator[Finding]:
    sources: set[str] = set()
    if config.can:
        with suppress(InputError):  # the CAN check reports it
            sources |= set(Decoder(config.can.profile).quantities)
    sources |= {"speed", "heading"} if config.gnss.gpsd else set()
    sources |= {"road camera"} if config.road else set()
    for ability, options in _NEEDS.items():
        missing = min((option - sources for option in options), key=len)
        if missing:
            yield Finding(
                ability, "warn", "not supported", f"Needs {' and '.join(sorted(missing))}."
            )
        else:
            yield Finding(ability, "ok", "supported")
