"""The alert policy: stepped once a tick, with no clock or I/O of its own."""

from dataclasses import dataclass

from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.attention import AttentionWatch
from vehicle_agent.alerts.distraction import Activity, DistractionWatch
from vehicle_agent.alerts.driver import DriverState, DriverWatch
from vehicle_agent.alerts.drowsiness import DrowsinessWatch
from vehicle_agent.alerts.episodes import Episode, EpisodeFinder
from vehicle_agent.alerts.manoeuvres import ManoeuvreWatch
from vehicle_agent.alerts.motion import MotionState, MotionWatch
from vehicle_agent.alerts.senses import SenseWatch
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.manoeuvres.motion import Motion, motion_of
from vehicle_agent.tick import Tick

WARN_AGAIN_AFTER_ROAD_S = 20.0  # in a car that may be parked


@dataclass(slots=True)
class Assessment:
    """What the policy made of one tick."""

    alerts: list[Alert]  # most urgent first
    episodes: list[Episode]  # those that have just ended
    under_way: list[Episode]
    driver: DriverState
    motion: MotionState
    drowsiness: float
    danger: str | None  # the kind of warning whose cause still holds
    lost_senses: dict[str, str]
    intent: str | None  # the prediction that the policy acted on
    activity: Activity | None  # the one under way
    kinematics: Motion  # what shows a manoeuvre


class AlertPolicy:
    def __init__(self, settings: WarningSettings | None = None) -> None:
        # They may be replaced between ticks. What has been seen so far then still counts.
        self.settings = settings or WarningSettings()
        self._motion, self._driver, self._episodes = MotionWatch(), DriverWatch(), EpisodeFinder()
        self._manoeuvres, self._attention = ManoeuvreWatch(), AttentionWatch()
        self._distraction, self._drowsiness = DistractionWatch(), DrowsinessWatch()
        self._senses = SenseWatch()
        self._on_road_s = 0.0
        self._sounded: set[str] = set()

    def step(self, tick: Tick, intent: str | None) -> Assessment:
        settings = self.settings
        motion = self._motion.step(tick, self._on_road_s, settings)
        driver = self._driver.step(tick, motion.speed_kmh, settings)
        self._on_road_s = driver.on_road_s
        episodes = self._episodes.step(tick, driver)
        if intent and (not tick.calibration.trusted or driver.yawning or driver.bent_over):
            intent = None  # the model reads any movement of the head as a look round
        kinematics, moving = motion_of(tick.vehicle, tick.lane_offset), motion.may_be_moving
        impaired = self._drowsiness.level >= settings.drowsy_level or self._distraction.serious
        alerts = [
            *self._manoeuvres.step(tick, kinematics, intent, moving, driver, impaired, settings),
            *self._attention.step(tick, driver, moving, settings),
            *self._distraction.step(tick, driver, moving, settings),
            *self._drowsiness.step(tick.t, driver, episodes, motion, settings),
            *self._senses.step(tick, motion, episodes, settings),
        ]
        if alerts or self._sounded:
            alerts = self._to_give(alerts, motion, settings)
        danger = self._attention.danger or ("distraction" if self._distraction.danger else None)
        return Assessment(
            alerts,
            episodes,
            self._episodes.under_way,
            driver,
            motion,
            self._drowsiness.level,
            danger if motion.state == "moving" else None,
            self._senses.lost,
            intent,
            self._distraction.activity,
            kinematics,
        )

    def _to_give(
        self, alerts: list[Alert], motion: MotionState, settings: WarningSettings
    ) -> list[Alert]:
        """In a car that may be parked, each kind sounds once until the driver is seen to drive."""
        if motion.state != "unknown" or self._on_road_s >= WARN_AGAIN_AFTER_ROAD_S:
            self._sounded.clear()
        alerts = [
            each for each in alerts if settings.allows(each.kind) and each.kind not in self._sounded
        ]
        if motion.state == "unknown":
            self._sounded.update(each.kind for each in alerts if each.level == "warning")
        return sorted(alerts, key=lambda alert: -alert.priority)
