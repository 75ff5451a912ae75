"""Turns a stream of ticks into labelled clips."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driver_models.features.names import CLASSES, STRAIGHT, TICKS_PER_SECOND, WINDOW_TICKS, columns
from driver_models.features.observations import Floats
from vehicle_agent.manoeuvres.hindsight import Hindsight, Settled
from vehicle_agent.manoeuvres.labels import Label
from vehicle_agent.manoeuvres.motion import motion_of
from vehicle_agent.sensors.yaw_sign import YawSignCheck
from vehicle_agent.tick import Tick

log = logging.getLogger(__name__)

STRAIGHT_EVERY_TICKS = 3 * WINDOW_TICKS
STRAIGHT_PER_MANOEUVRE = 3  # so that a motorway cannot flood the store
MAY_HAVE_BEEN_RIGHT = 0.5  # without the lane, a lane change often goes unseen
_BALANCE_OVER, _SPARE_STRAIGHT = 200, 4
_MIN_SEEN_TICKS = 2 * TICKS_PER_SECOND
_DRIVER_KNOWN = columns("face_known", "gaze_known")


class LabelledClip(NamedTuple):
    label: int
    features: Floats
    confidence: float


class Labeller:
    def __init__(self, earlier_labels: Iterable[int] = ()) -> None:
        self._labels = deque(earlier_labels, _BALANCE_OVER)
        self._hindsight = Hindsight()
        self._yaw_sign = YawSignCheck()
        self._complained = False
        self._rows: deque[Floats] = deque(maxlen=self._hindsight.memory_ticks)
        self._index = 0
        self._noticed: deque[int] = deque(maxlen=100)

    def clips(self, ticks: Iterable[Tick], noticed: Iterable[int] = ()) -> Iterator[LabelledClip]:
        """Each clip, once what followed it is settled.

        `noticed` are the ticks at which a manoeuvre notice was given. Where the car then drove
        straight on, that moment is kept as a straight clip.
        """
        self._noticed.extend(noticed)
        for tick in ticks:
            self._yaw_sign.add(tick.t, tick.vehicle)
            if settled := self._hindsight.add(
                tick.index, motion_of(tick.vehicle, tick.lane_offset)
            ):
                yield from self._clips_of(settled)
            if tick.index != self._index + 1:
                self._rows.clear()
            self._index = tick.index
            self._rows.append(tick.features)

    def _clips_of(self, settled: Settled) -> Iterator[LabelledClip]:
        if fault := self._yaw_sign.fault:
            if not self._complained:
                log.warning("No clips are kept, as %s.", fault)
            self._complained = True
            return
        for label in settled.manoeuvres:
            yield from self._clip(label)
        for tick in settled.ticks:
            noticed = tick in self._noticed
            due = noticed or (tick % STRAIGHT_EVERY_TICKS == 0 and self._has_room())
            if due and (straight := settled.survey.straight_at(tick)):
                if noticed and straight.source != "lane":
                    straight = replace(straight, confidence=MAY_HAVE_BEEN_RIGHT)
                yield from self._clip(straight)

    def _has_room(self) -> bool:
        straight = self._labels.count(STRAIGHT)
        return straight < STRAIGHT_PER_MANOEUVRE * (len(self._labels) - straight) + _SPARE_STRAIGHT

    def _clip(self, label: Label) -> Iterator[LabelledClip]:
        end = len(self._rows) - (self._index - label.onset)
        if WINDOW_TICKS <= end <= len(self._rows):
            features = np.stack([self._rows[row] for row in range(end - WINDOW_TICKS, end)])
            if features[:, _DRIVER_KNOWN].any(axis=1).sum() >= _MIN_SEEN_TICKS:
                self._labels.append(CLASSES.index(label.kind))
                yield LabelledClip(self._labels[-1], features, label.confidence)
