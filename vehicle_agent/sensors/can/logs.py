"""Decodes a CAN log into readings, on one clock and from one sender."""

from collections.abc import Iterator
from pathlib import Path

from foreglance.errors import InputError
from vehicle_agent.sensors.can.dbc import EXTENDED
from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.vehicle import Reading

Sender = tuple[str, int]  # a channel and an id
_DISORDER_S = 1.0  # loggers interleave several buses only roughly in time
_RIVAL_KMH, _RIVAL_SAMPLES = 15, 10


def read_log(log: LogFile, decoder: Decoder) -> Iterator[Reading]:
    """Readings with `t` from the log's first frame. A log with no speed in it is an error."""
    path, senders = log.path, _Senders(log.path)
    origin: float | None = None
    latest = 0.0
    only = decoder.profile.channel
    for stamp, channel, frame_id, data in log.frames(decoder.mappings_for):
        origin = stamp if origin is None else origin
        if only and channel != only:
            continue
        if (t := round((stamp - origin) * 1e6) / 1e6) > latest:
            latest = t
        elif t < latest - _DISORDER_S:
            raise InputError(
                f"{path}: time runs backwards after {latest:.1f} s; split the log there"
            )
        sender = channel, frame_id
        for reading in decoder.decode(latest, frame_id, data):
            if senders.accept(sender, reading):
                yield reading
    if origin is None:
        raise InputError(f"{path}: holds no CAN frames")
    if "speed_kmh" not in senders.latest:
        speed = next(each.signal for each in decoder.mappings if each.quantity.field == "speed_kmh")
        where = f" on channel {only}" if only else ""
        raise InputError(
            f"{path}: no frame{where} of this {log.kind} log carries a valid {speed.name} "
            f"(id 0x{speed.frame_id & ~EXTENDED:X}); check that the DBC or profile is this "
            "vehicle's"
        )


class _Senders:
    """Keeps to one sender for each field: an id may mean something else on another bus."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.latest: dict[str, tuple[Sender, Reading]] = {}
        self._disagreements = 0

    def accept(self, sender: Sender, reading: Reading) -> bool:
        known, last = self.latest.get(reading.field, (sender, reading))
        if known == sender or reading.t - last.t > last.lasts_s:
            self.latest[reading.field] = sender, reading
            return True
        if reading.field == "speed_kmh" and known[0] != sender[0]:
            apart = abs((reading.value or 0) - (last.value or 0)) > _RIVAL_KMH
            self._disagreements = self._disagreements + 1 if apart else 0
            if self._disagreements >= _RIVAL_SAMPLES:
                raise InputError(
                    f"{self._path}: channels {known[0]} and {sender[0]} give different "
                    "speeds under the same id; choose one with --channel"
                )
        return False
