"""A whole drive's manoeuvres, or its moves, as rows of a table."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from driver_models.features.names import TICKS_PER_SECOND
from foreglance.errors import InputError
from vehicle_agent.manoeuvres.detector import MoveDetector
from vehicle_agent.manoeuvres.labels import manoeuvres_in
from vehicle_agent.manoeuvres.motion import SIGNS, Motion, motion_of
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.sensors.yaw_sign import YawSignCheck

log = logging.getLogger(__name__)


def checked_motions(
    states: Iterable[tuple[int, VehicleState, float | None]], source: Path
) -> Iterator[tuple[int, Motion]]:
    """Each state comes with its tick and the road camera's offset."""
    check = YawSignCheck()
    for index, vehicle, camera_offset in states:
        check.add(index / TICKS_PER_SECOND, vehicle)
        yield index, motion_of(vehicle, camera_offset)
    if fault := check.fault:
        if check.contradicted_by:
            raise InputError(f"{source}: {fault}")
        log.warning("%s: %s.", source, fault)  # a short drive may only ever turn left


def label_rows(motions: Iterable[tuple[int, Motion]]) -> Iterator[dict[str, object]]:
    for each in manoeuvres_in(motions):
        yield {
            "t": each.onset / TICKS_PER_SECOND,
            "label": each.kind,
            "signalled": each.signalled,
            "confidence": each.confidence,
            "source": each.source,
        }


def move_rows(motions: Iterable[tuple[int, Motion]]) -> Iterator[dict[str, object]]:
    detector, last = MoveDetector(), None
    for index, motion in motions:
        move = detector.step(index / TICKS_PER_SECOND, motion)
        if move and move is not last:
            last = move
            yield {
                "t": move.t,
                "label": move.kind,
                "signalled": motion.signal == SIGNS[move.side],
                "source": move.source,
                "crossing_in_s": move.crossing_in_s and round(move.crossing_in_s, 2),
                "can_warn": move.sure,
            }
