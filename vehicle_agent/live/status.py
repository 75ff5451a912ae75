"""The unit's state, for the live page. It must never look healthier than the unit is."""

import time
from collections import deque
from typing import Any

from foreglance.faults import part_of
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.load import Shed
from vehicle_agent.perception.aim import aim_advice

HUNG_AFTER_S = 2.0
SHOWN_FOR_S = 4.0
_STATUSES = {
    "no_camera": "No picture from the cabin camera",
    "no_face": "The camera cannot see the driver",
    "face_partly_seen": "The camera sees the driver only at times",
}


class Status:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._ticked_at: float | None = None
        # Apart, so that notices never push a warning out.
        self._alerts: dict[str, deque[Alert]] = {
            "warning": deque(maxlen=10),
            "notice": deque(maxlen=10),
        }
        self._speed_measured, self._advisor = False, agent.advisor
        agent.listeners.append(self._follow)

    def _follow(self, outcome: Outcome) -> None:
        self._ticked_at = time.monotonic()
        self._speed_measured |= outcome.tick.vehicle.speed_kmh is not None
        if self._advisor is not self._agent.advisor:  # a new shift must not see the last one's
            self._advisor = self._agent.advisor
            for kept in self._alerts.values():
                kept.clear()
        for alert in reversed(outcome.alerts):  # the most urgent is the latest
            self._alerts[alert.level].append(alert)

    def state(self) -> dict[str, Any]:
        agent = self._agent
        latest, faults, predictor = agent.latest, agent.faults, agent.advisor.predictor
        tick = latest and latest.tick
        alerts = [alert for kept in self._alerts.values() for alert in kept.copy()]
        text, level = self._headline(latest, faults)
        link = faults.get("fleet_link", agent.link_state)
        return {
            "headline": {"text": text, "level": level},
            "prediction": agent.prediction,
            "threshold": predictor and predictor.threshold,
            "self_score": agent.self_score.score.figures(),
            "look": tick and tick.look,
            "driver": latest and latest.assessment.driver,
            "driver_name": agent.driver,
            "drowsiness": latest and latest.assessment.drowsiness,
            "calibration": tick and tick.calibration,
            "calibrated": bool(tick and tick.calibration.trusted),
            "speed_measured": self._speed_measured,
            "aim": self._aim(),
            "alerts": sorted(alerts, key=lambda alert: alert.t),
            "faults": faults,
            "parts": {key: part_of(key)._asdict() for key in faults},
            "fleet_link": link,
            "backends": agent.runtime.serving,
            "latency_ms": {
                "median": agent.load.latency_ms(0.5),
                "p99": agent.load.latency_ms(0.99),
            },
            "temperature_c": agent.load.temperature_c,
            "shed": agent.load.shed.name.lower(),
            "work_shed": self._work_shed(),
        }

    def _work_shed(self) -> list[str]:
        agent = self._agent
        stopped = (work for work in Shed if Shed.NOTHING < work <= agent.load.shed)
        return [
            work.name.lower() for work in stopped if work != Shed.ROAD_CAMERA or agent.config.road
        ]

    def _aim(self) -> list[str] | None:
        """None without a face."""
        view, latest = self._agent.perceiver.view, self._agent.latest
        if not (view and view.mesh and latest and latest.tick.look):
            return None
        return aim_advice(view.mesh, view.picture)

    def _headline(self, latest: Outcome | None, faults: dict[str, str]) -> tuple[str, str]:
        """The worst thing that is true now, and its level."""
        if latest is None or self._ticked_at is None:
            return "Starting", "notice"
        if time.monotonic() - self._ticked_at > HUNG_AFTER_S:
            return "The agent has stopped watching", "warning"
        t, danger = latest.tick.t, latest.assessment.danger
        warnings, notices = (self._alerts[level].copy() for level in ("warning", "notice"))
        standing = [each for each in warnings if t - each.t < SHOWN_FOR_S]
        standing += [each for each in warnings if each.kind == danger][-1:]
        if standing:
            return max(standing, key=lambda each: (each.priority, each.t)).message, "warning"
        if faults:
            return f"Fault: {', '.join(part_of(key).name for key in sorted(faults))}", "fault"
        prediction = self._agent.prediction
        if prediction and prediction.status in _STATUSES:
            return _STATUSES[prediction.status], "notice"
        if latest.assessment.driver.zone == "road" and self._aim():
            return "The camera is badly aimed", "notice"
        if notices and t - notices[-1].t < SHOWN_FOR_S and notices[-1].kind != "recovered":
            return notices[-1].message, "notice"
        if latest.assessment.motion.state == "stopped":
            return "Standing by: the car is too slow for warnings", ""
        return "Watching", ""
