"""Warns of a risky manoeuvre, whether a prediction, a turn signal or the move itself shows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf

from driver_models.notices import Expectation, Prediction
from vehicle_agent.alerts.alert import LAST_STAGE, Alert, Side
from vehicle_agent.alerts.checks import MirrorChecks
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.manoeuvres.detector import Move, MoveDetector
from vehicle_agent.manoeuvres.motion import SIGNS, Motion
from vehicle_agent.tick import Tick

SIGNALLED_FOR_S = 4.0  # three flashes end before the car has moved far
FLASH_S = 1.0  # some cars report the lamp, not the lever
AGREES_WITHIN_S = 2.0  # of a move's start; a later prediction is of something else
BLIND_SPOT_CLEAR_S = 3.0  # after this, it is another vehicle
BLIND_SPOT_HEARD_S = 5.0  # a driver who moves later than this is told again
DRIFTING_PRIORITY = 7


@dataclass
class _Flank:
    """What is known of one side of the car."""

    side: Side
    expectation: Expectation = field(default_factory=Expectation)
    intent: str | None = None
    signalled_at: float = -inf
    occupied_at: float = -inf
    move: Move | None = None
    signalled: bool = False  # for this move
    checked: bool = False
    raised: dict[str, Alert] = field(default_factory=dict)  # the latest of each kind

    def is_news(self, alert: Alert) -> bool:
        """Each kind comes once, unless it grows more urgent."""
        earlier = self.raised.get(alert.kind)
        if earlier and alert.priority <= earlier.priority:
            return False
        self.raised[alert.kind] = alert
        return True


class ManoeuvreWatch:
    def __init__(self) -> None:
        self._detector, self._checks = MoveDetector(), MirrorChecks()
        self._flanks = [_Flank(side) for side in SIGNS]
        self._busy = False  # with a prediction, a signal or a move, which most ticks lack

    def step(
        self,
        tick: Tick,
        motion: Motion,
        intent: str | None,
        moving: bool,
        driver: DriverState,
        impaired: bool,
        settings: WarningSettings,
    ) -> list[Alert]:
        """`intent` is this tick's prediction, if it has one. `impaired` is drowsy or distracted."""
        t = tick.t
        alerts: list[Alert] = []
        predicted: list[Side] = []
        self._checks.step(tick, driver, settings)
        if intent or self._busy:
            for flank in self._flanks:
                if intent or flank.intent:
                    alerts += _follow_prediction(flank, t, intent, moving)
                if flank.intent:
                    predicted.append(flank.side)
        move = self._detector.step(t, motion, predicted)
        was_busy, self._busy = self._busy, bool(predicted or move or abs(motion.signal) == 1)
        if not (was_busy or self._busy):
            return alerts
        for flank in self._flanks:
            if motion.signal == SIGNS[flank.side]:
                flank.signalled_at = t
            _follow_move(flank, t, move)
            flank.checked = flank.move is not None and (
                flank.checked or self._checks.may_have_looked(flank.side)
            )
            signalling = t - flank.signalled_at <= FLASH_S
            self._busy |= signalling
            if not (flank.move or (moving and (flank.intent or signalling))):
                flank.raised.clear()
            elif moving:
                alerts += filter(flank.is_news, self._risks(flank, tick, impaired, settings))
        return alerts

    def _risks(
        self, flank: _Flank, tick: Tick, impaired: bool, settings: WarningSettings
    ) -> Iterator[Alert]:
        t, side, move = tick.t, flank.side, flank.move
        intent = move.kind if move and (move.sure or not flank.intent) else flank.intent
        if tick.vehicle.left_blind_spot if side == "left" else tick.vehicle.right_blind_spot:
            flank.occupied_at = t
            yield Alert.of(t, "blind_spot", f"Vehicle in the {side} blind spot", side, intent)
        elif t - flank.occupied_at > BLIND_SPOT_CLEAR_S and not move:
            flank.raised.pop("blind_spot", None)
        if move is None:
            return
        absent = self._checks.absent(side)
        if move.name == "lane_change" and (absent or not flank.checked):
            alert = Alert.of(
                t, "unchecked_manoeuvre", f"Moving {side} without looking", side, intent
            )
            if flank.signalled and settings.signalled_unchecked == "notice":
                yield replace(alert, level="notice", priority=0)
            elif absent or impaired:
                message = f"Drifting {side}"
                yield replace(alert, message=message, priority=DRIFTING_PRIORITY, stage=LAST_STAGE)
            else:
                yield alert
        if getattr(tick.vehicle, f"{side}_signal") is False and not flank.signalled:
            message = f"Moving {side} without signalling"
            yield Alert.of(t, "unsignalled_manoeuvre", message, side, intent)


def _follow_prediction(flank: _Flank, t: float, intent: str | None, moving: bool) -> list[Alert]:
    """A prediction by itself is a silent notice."""
    alerts = []
    if not moving:
        flank.expectation = Expectation()
    elif intent and intent.startswith(flank.side) and flank.expectation.add(Prediction(t, intent)):
        message = f"Expecting a {intent.replace('_', ' ')}"
        alerts.append(Alert.of(t, "manoeuvre", message, flank.side, intent))
    flank.intent = flank.expectation.at(t)
    return alerts


def _follow_move(flank: _Flank, t: float, move: Move | None) -> None:
    """A move that only yaw rate or GNSS shows counts once a prediction or a signal agrees."""
    signalled = t - flank.signalled_at <= SIGNALLED_FOR_S
    # A signal early in a prediction still belongs to the move that ends it.
    flank.signalled = signalled or (flank.signalled and bool(flank.intent or flank.move))
    if move is None or move.side != flank.side:
        flank.move = None
    elif flank.move:
        flank.move = move
    elif move.sure or ((flank.intent or signalled) and t - move.t <= AGREES_WITHIN_S):
        # What was said of an earlier move says nothing of this one.
        flank.move, said = move, flank.raised.get("blind_spot")
        flank.raised = {said.kind: said} if said and t - said.t < BLIND_SPOT_HEARD_S else {}
