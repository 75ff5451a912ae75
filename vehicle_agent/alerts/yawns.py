"""Tells a yawn from speech and laughter."""

from math import inf

from driver_models.features.look import Look
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import Spell

# The gap between the lips, in mouth widths.
GAPING, GAPING_WITH_NARROW_EYES, WIDE_MOUTH, STILL_OPEN = 0.7, 0.55, 0.36, 0.2
YAWN_S = 2.2
STRAINED_TICKS = 25  # of a gape, which speech and laughter seldom have
LONGEST_YAWN_S = 8.0  # a mouth that hangs open for longer is a sleeper's
AFTER_YAWN_S = 0.6  # the eyes open a little later than the mouth closes


class YawnWatch:
    def __init__(self) -> None:
        self._open, self._wide = Spell(), Spell()
        self._strained_ticks = 0
        self.mouth_open_s = 0.0
        # Shut eyes are excused from the moment that the mouth is wide, before the yawn is sure.
        self.excused_until = -inf

    def step(self, t: float, look: Look | None, shut_s: float, settings: WarningSettings) -> bool:
        """Whether the driver is yawning."""
        mouth = (look and look.mouth_openness) or 0.0
        if mouth <= STILL_OPEN and not (self.mouth_open_s or self._wide.seconds):
            return False
        self.mouth_open_s = open_s = self._open.step(mouth > STILL_OPEN)
        wide_s = self._wide.step(mouth > (STILL_OPEN if self._wide.seconds else WIDE_MOUTH))
        if wide_s and open_s < LONGEST_YAWN_S and shut_s < settings.microsleep_s:
            self.excused_until = t + AFTER_YAWN_S
        narrow = look is not None and look.eye_openness is not None and look.eye_openness < 0.5
        strained = mouth > (GAPING_WITH_NARROW_EYES if narrow else GAPING)
        self._strained_ticks = self._strained_ticks + strained if wide_s else 0
        sure = open_s >= YAWN_S and self._strained_ticks >= STRAINED_TICKS
        return sure and t <= self.excused_until
