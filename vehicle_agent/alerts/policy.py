"""The alert policy: takes ticks in order, and has no clock or I/O of its own."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.attention import AttentionWatch
from vehicle_agent.alerts.distraction import Activity, DistractionWatch
from vehicle_agent.alerts.driver import DriverState, DriverWatch
from vehicle_agent.alerts.drowsiness import DrowsinessHistory, DrowsinessWatch
from vehicle_agent.alerts.episodes import Episode, EpisodeFinder
from vehicle_agent.alerts.manoeuvres import ManoeuvreWatch
from vehicle_agent.alerts.motion import MotionState, MotionWatch
from vehicle_agent.alerts.senses import SenseWatch
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.manoeuvres.motion import Motion, motion_of
from vehicle_agent.tick import Tick

WARN_AGAIN_AFTER_ROAD_S = 20.0  # in a car that may be parked
CHECKPOINT_TICKS = 60 * TICKS_PER_SECOND


@dataclass(slots=True)
class Assessment:
    """What the policy made of one tick."""

    driver: DriverState
    motion: MotionState
    kinematics: Motion  # what shows a manoeuvre
    intent: str | None  # the prediction that the policy acted on
    episodes: list[Episode]  # those that have just ended
    under_way: list[Episode]
    alerts: list[Alert] = field(default_factory=list)  # most urgent first
    lost_senses: dict[str, str] = field(default_factory=dict)
    danger: str | None = None  # the kind of warning whose cause still holds
    drowsiness: float = 0.0
    activity: Activity | None = None  # the one under way
    impaired: bool = False  # drowsy or distracted, before this tick
    checkpoint: DrowsinessHistory | None = None  # before the first tick of each minute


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

    def resume(self, checkpoint: DrowsinessHistory) -> None:
        self._drowsiness.history = checkpoint

    def step(self, tick: Tick, intent: str | None) -> Assessment:
        return self.assess([tick], [intent])[0]

    def assess(self, ticks: Sequence[Tick], intents: Sequence[str | None]) -> list[Assessment]:
        """The result is the same however ticks are grouped, but short loops run a fifth faster."""
        assessments = [self._observe(*each) for each in zip(ticks, intents, strict=True)]
        for watch in (self._watch_driver, self._watch_road):
            for tick, assessment in zip(ticks, assessments, strict=True):
                watch(tick, assessment)
        return assessments

    def _observe(self, tick: Tick, intent: str | None) -> Assessment:
        motion = self._motion.step(tick, self._on_road_s, self.settings)
        driver = self._driver.step(tick, motion.speed_kmh, self.settings)
        self._on_road_s = driver.on_road_s
        episodes = self._episodes.step(tick, driver)
        if intent and (not tick.calibration.trusted or driver.yawning or driver.bent_over):
            intent = None  # the model reads any movement of the head as a look round
        kinematics = motion_of(tick.vehicle, tick.lane_offset)
        return Assessment(driver, motion, kinematics, intent, episodes, self._episodes.under_way)

    def _watch_driver(self, tick: Tick, now: Assessment) -> None:
        attention, distraction, drowsiness = self._attention, self._distraction, self._drowsiness
        driver, motion, settings = now.driver, now.motion, self.settings
        moving = motion.may_be_moving
        if tick.index % CHECKPOINT_TICKS == 1:
            now.checkpoint = deepcopy(drowsiness.history)
        now.impaired = drowsiness.history.level >= settings.drowsy_level or distraction.serious
        now.alerts = [
            *attention.step(tick, driver, moving, settings),
            *distraction.step(tick, driver, moving, settings),
            *drowsiness.step(tick.t, driver, now.episodes, motion, settings),
            *self._senses.step(tick, motion, now.episodes, settings),
        ]
        now.drowsiness, now.activity = drowsiness.history.level, distraction.activity
        now.lost_senses = self._senses.lost
        if motion.state == "moving":
            now.danger = attention.danger or ("distraction" if distraction.danger else None)

    def _watch_road(self, tick: Tick, now: Assessment) -> None:
        moving = now.motion.may_be_moving
        alerts = self._manoeuvres.step(
            tick, now.kinematics, now.intent, moving, now.driver, now.impaired, self.settings
        )
        if alerts or now.alerts or self._sounded:
            now.alerts = self._to_give(alerts + now.alerts, now)

    def _to_give(self, alerts: list[Alert], now: Assessment) -> list[Alert]:
        """In a car that may be parked, each kind sounds once until the driver is seen to drive."""
        may_be_parked, sounded = now.motion.state == "unknown", self._sounded
        if not may_be_parked or now.driver.on_road_s >= WARN_AGAIN_AFTER_ROAD_S:
            sounded.clear()
        alerts = [a for a in alerts if self.settings.allows(a.kind) and a.kind not in sounded]
        if may_be_parked:
            sounded.update(alert.kind for alert in alerts if alert.level == "warning")
        return sorted(alerts, key=lambda alert: -alert.priority)
