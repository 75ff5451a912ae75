"""Tells the driver, once, what the unit can no longer sense, and keeps it listed until it can."""

from math import inf

from driver_models.features.names import TICKS_PER_SECOND
from foreglance.faults import part_of
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.episodes import Episode
from vehicle_agent.alerts.motion import MotionState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.tick import Tick

NO_BLINK_S = 180  # the mesh draws open eyes on mirrored lenses, and those never blink
# The sense: its warning, and how long it must have worked before its loss is told again.
_WARNINGS = {
    "face": ("camera_cannot_see", "The camera cannot see the driver", 0),
    "eyes": ("eyes_unseen", "The camera cannot see the eyes, so sleep may go unnoticed", 300),
    "calibration": ("camera_moved", "The camera has moved, and is calibrating again", 300),
    "speed": ("speed_lost", "The car's speed is lost", 600),
}
_RECOVERED = {
    "face": "The camera sees the driver again",
    "eyes": "The camera sees the eyes again",
    "calibration": "The camera is calibrated again",
}
_PICTURES = {"frozen": "the picture is frozen", "covered": "the lens is covered, or it is too dark"}


class _Loss:
    """Lost after `limit_s` without the sense. A glimpse now and then does not restart the count."""

    def __init__(self) -> None:
        self.ticks, self._lost = 0, False

    def step(self, sensed: bool, counting: int, limit_s: float) -> bool:
        limit = round(limit_s * TICKS_PER_SECOND)
        self.ticks = min(max(self.ticks + (-3 if sensed else counting), 0), limit)
        self._lost = self.ticks > 0 if self._lost else self.ticks == limit
        return self._lost


class SenseWatch:
    def __init__(self) -> None:
        self._face, self._eyes = _Loss(), _Loss()
        self._told_until = dict.fromkeys(_WARNINGS, -inf)
        self._failed: set[str] = set()
        self._staring_ticks = 0
        self.lost: dict[str, str] = {}  # each sense, and why

    def step(
        self, tick: Tick, motion: MotionState, episodes: list[Episode], settings: WarningSettings
    ) -> list[Alert]:
        if episodes and any(each.kind == "blink" for each in episodes):
            self._staring_ticks = 0
        elif motion.state == "moving" and tick.look:
            self._staring_ticks += 1
        self.lost = self._lost_senses(tick, motion, settings)
        if not (self.lost or tick.faults or self._failed):
            return []
        failed = {*tick.faults, *self.lost}
        alerts = [] if failed == self._failed else self._changes(tick.t, failed)
        # An empty seat in a car that may be parked is no news, and nobody would hear it.
        heard = motion.state == "moving" or (motion.state == "unknown" and tick.look is not None)
        for sense in self.lost:
            if sense not in _WARNINGS:
                continue
            kind, message, again_after_s = _WARNINGS[sense]
            told = tick.t <= self._told_until[sense]
            if heard and not told:
                alerts.append(Alert.of(tick.t, kind, message, part=sense))
            if heard or told:
                self._told_until[sense] = tick.t + again_after_s + 1
        return alerts

    def _lost_senses(
        self, tick: Tick, motion: MotionState, settings: WarningSettings
    ) -> dict[str, str]:
        look, lost = tick.look, {}
        if tick.picture in _PICTURES:
            lost["cabin_camera"] = _PICTURES[tick.picture]
        sees_eyes = look is not None and look.eye_openness is not None
        if not sees_eyes or self._face.ticks or self._eyes.ticks:
            moving, limit_s = motion.state == "moving", settings.cannot_see_s
            # A useless picture took a while to make sure of, and will not mend itself.
            if self._face.step(look is not None, moving * (2 if tick.picture else 1), limit_s):
                lost["face"] = "the camera cannot see the driver"
            if self._eyes.step(sees_eyes, moving and look is not None, limit_s):
                lost["eyes"] = "hidden or too small; going by the head's pose"
        if self._staring_ticks > NO_BLINK_S * TICKS_PER_SECOND:
            lost.setdefault("eyes", "no blink has been seen for minutes")
        if tick.calibration.camera_moved:
            lost["calibration"] = "the camera has moved; calibrating again"
        if motion.fault:
            lost["speed"] = motion.fault
        return lost

    def _changes(self, t: float, failed: set[str]) -> list[Alert]:
        before, self._failed = self._failed, failed
        alerts = []
        for part in sorted(before ^ failed):
            name = part_of(part).name
            if part in before:
                message = _RECOVERED.get(part, f"The {name} works again")
                alerts.append(Alert.of(t, "recovered", message, part=part))
            elif part not in _WARNINGS:  # those have a warning of their own
                cause = f": {self.lost[part]}" if part in self.lost else ""
                alerts.append(Alert.of(t, "fault", f"The {name} is not working{cause}", part=part))
        return alerts
