"""What a report is of."""

from dataclasses import dataclass, field

from vehicle_agent.alerts.settings import WarningSettings


@dataclass(frozen=True)
class Subject:
    title: str
    settings: WarningSettings = field(default_factory=WarningSettings)
    about: dict[str, str] = field(default_factory=dict)  # such as the date and the driver
    what_if: str = ""  # what was used in place of what the unit had
    first_tick: int = 1
