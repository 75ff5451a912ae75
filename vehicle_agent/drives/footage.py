"""Plays video files and a CAN log through the perceiver, on the cabin video's clock."""

import logging
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

from driver_models.features.names import TICKS_PER_SECOND
from foreglance.errors import InputError
from vehicle_agent.perception.lanes import LaneReader
from vehicle_agent.perception.perceiver import Perceiver
from vehicle_agent.sensors.vehicle import LatestReadings, Reading
from vehicle_agent.sensors.video import VideoFile
from vehicle_agent.tick import Tick, tick_after

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_PIXELS_AHEAD = 12_000_000  # of decoded frames, so that key frames and searches even out
_END_SLACK_S = 0.02  # containers round their timestamps


def perceive_footage(
    perceiver: Perceiver,
    cabin: VideoFile,
    readings: Iterable[Reading] = (),
    can_offset_s: float = 0.0,
    road: VideoFile | None = None,
) -> Iterator[Tick]:
    """`can_offset_s` is the time in the log at the video's first frame."""
    vehicle, lanes = LatestReadings(), LaneReader()
    signals = _Feed(
        ((each.t - can_offset_s, each) for each in readings), lambda _, each: vehicle.add(each)
    )
    road_frames = _Feed(road or (), lanes.see)
    had_speed = False

    def tick(index: int) -> Tick:
        nonlocal had_speed
        t = index / TICKS_PER_SECOND
        signals.play_until(t)
        road_frames.play_until(t - 1e-6)
        state = vehicle.at(t + can_offset_s)
        had_speed |= state.speed_kmh is not None
        return perceiver.tick(index, state, lanes.at(t))

    due = 0  # the tick that the last tracked frame waits for
    for t, picture in _read_ahead(cabin, min(_PIXELS_AHEAD // max(cabin.pixels, 1), 32) + 2):
        if tick_after(t) > due:  # of several frames within one tick, the first is enough
            yield from map(tick, range(max(due, 1), tick_after(t)))
            perceiver.see(t, picture)
            if perceiver.tracker.seats.in_doubt:
                raise InputError(
                    f"{cabin.path}: two people sit in front, and it is not clear who drives; "
                    "give --driver-side left or right"
                )
            perceiver.activity.read()
            due = tick_after(t)
    yield from map(tick, range(due, int((cabin.end_s + _END_SLACK_S) * TICKS_PER_SECOND) + 1))
    if readings and not had_speed:
        log.warning("The CAN log has no speed during the video; check --can-offset.")


class _Feed(Generic[Item]):
    def __init__(
        self, timed: Iterable[tuple[float, Item]], receive: Callable[[float, Item], None]
    ) -> None:
        self._timed, self._receive = iter(timed), receive
        self._next = next(self._timed, None)  # so that a bad file fails before any work is done

    def play_until(self, t: float) -> None:
        while self._next and self._next[0] <= t:
            self._receive(*self._next)
            self._next = next(self._timed, None)


def _read_ahead(items: Iterable[Item], most: int) -> Generator[Item, None, None]:
    """Decodes on a second core while the first tracks the face."""
    ready: queue.Queue[list[Item] | BaseException] = queue.Queue(most)
    abandoned = threading.Event()

    def read() -> None:
        try:
            for item in items:
                ready.put([item])
                if abandoned.is_set():
                    return
            ready.put([])
        except BaseException as error:
            ready.put(error)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while batch := ready.get():
            if isinstance(batch, BaseException):
                raise batch
            yield batch[0]
    finally:
        abandoned.set()
        while reader.is_alive():
            with suppress(queue.Empty):
                ready.get(timeout=0.01)
