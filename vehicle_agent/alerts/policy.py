"""The alert policy: stepped once a tick, with no clock or I/O of its own."""

from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.attention import AttentionWatch, SightWatch
from vehicle_agent.alerts.distraction import Activity, DistractionWatch
from vehicle_agent.alerts.manoeuvres import ManoeuvreWatch
from vehicle_agent.tick import Tick

SILENT_BELOW_KMH = 10.0


class AlertPolicy:
    def __init__(self) -> None:
        self._manoeuvres = ManoeuvreWatch()
        self._attention = AttentionWatch()
        self._distraction = DistractionWatch()
        self._sight = SightWatch()
        self._moving = True
        self._faults: tuple[str, ...] = ()

    def step(self, tick: Tick, intent: str | None, activity: Activity | None = None) -> list[Alert]:
        """Most urgent first."""
        # A bus that fails at speed must not silence warnings, and one that sleeps when parked must.
        if tick.vehicle.speed_kmh is not None:
            self._moving = tick.vehicle.speed_kmh >= SILENT_BELOW_KMH and not tick.vehicle.reverse
        alerts = [
            *self._manoeuvres.step(tick, intent, self._moving),
            *self._attention.step(tick, self._moving),
            *self._distraction.step(tick, activity, self._moving),
            *self._sight.step(tick, self._moving),
            *self._changed_faults(tick),
        ]
        return sorted(alerts, key=lambda alert: -alert.priority)

    def _changed_faults(self, tick: Tick) -> list[Alert]:
        before, self._faults = self._faults, tick.faults
        alerts = []
        for part in sorted(set(before) ^ set(tick.faults)):
            kind, state = (
                ("recovered", "works again") if part in before else ("fault", "is not working")
            )
            name = part.replace("_", " ").replace("can ", "CAN ").replace("gnss", "GNSS")
            alerts.append(Alert.of(tick.t, kind, f"The {name} {state}", part=part))
        return alerts
