"""A CAN log as CSV."""

from collections.abc import Iterable, Iterator

from vehicle_agent.sensors.vehicle import LatestReadings, Reading


def signal_table(fields: list[str], readings: Iterable[Reading]) -> Iterator[str]:
    """A line for each speed sample, with the other signals as they then stood. Unknown is empty."""
    latest = LatestReadings()
    header = ",".join(["t", *fields]) + "\n"  # held back, so that a bad log prints nothing
    for reading in readings:
        latest.add(reading)
        if reading.field == "speed_kmh":
            values = latest.values_at(reading.t)
            cells = (
                "" if (value := values.get(field)) is None else f"{value:.9g}" for field in fields
            )
            yield f"{header}{reading.t:.6f},{','.join(cells)}\n"
            header = ""
