"""The first half of the pipeline: pictures and vehicle signals in, ticks out."""

from dataclasses import dataclass
from typing import Any

from driver_models.features.extractor import FeatureExtractor
from driver_models.features.look import Look
from driver_models.features.names import TICKS_PER_SECOND
from driver_models.features.neutral import Calibration
from driver_models.features.observations import RoadContext
from driver_models.features.pose import angles_of
from vehicle_agent.perception.activity import ActivityReader
from vehicle_agent.perception.junctions import JunctionFinder
from vehicle_agent.perception.knocks import KnockCheck
from vehicle_agent.perception.lanes import Lanes
from vehicle_agent.perception.mesh import Mesh
from vehicle_agent.perception.picture_check import PictureCheck
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick

FEATURE_DECIMALS = 4  # what a recording keeps, so that its replay feeds the model the same numbers


@dataclass(frozen=True)
class View:
    """For people to look at. No decision reads it."""

    picture: Picture
    mesh: Mesh | None


def _as_logged(value: Any) -> Any:
    """To the five digits of the tick log, so that a replay decides as the unit did."""
    return value and float(f"{value:.5g}")


class Perceiver:
    def __init__(
        self,
        tracker: FaceTracker,
        junctions: JunctionFinder | None = None,
        saved: Calibration | None = None,
    ) -> None:
        self.tracker = tracker
        self.junctions = junctions
        self.activity = ActivityReader()  # whoever gives it a model also has it read
        self._extractor = FeatureExtractor(saved=saved)
        self._picture, self._knocks = PictureCheck(), KnockCheck()
        self._face_in_frame: bool | None = None
        self.view: View | None = None

    def change_driver(self, saved: Calibration | None) -> None:
        self._extractor = FeatureExtractor(saved=saved)

    def see(self, t: float, picture: Picture) -> None:
        tracker, moves = self.tracker, self.tracker.seats.moves
        face = tracker.track(t, picture)
        region = tracker.mesh.region if tracker.mesh else None
        self._picture.see(t, picture, region)
        if self._picture.fault:
            face = None
        elif self._knocks.was_knocked(t, picture, region) or tracker.seats.moves > moves:
            tracker.forget_seats()
            self._extractor.looks.recalibrate()
        self._extractor.see(t, face)
        self._face_in_frame = face is not None
        self.view = View(picture, tracker.mesh)
        self.activity.show(t, picture, tracker.mesh, tracker.seats.passengers)

    def tick(
        self, index: int, vehicle: VehicleState, lanes: Lanes, faults: tuple[str, ...] = ()
    ) -> Tick:
        t = index / TICKS_PER_SECOND
        road = RoadContext(
            vehicle.speed_kmh,
            lanes.left if vehicle.lane_left is None else vehicle.lane_left,
            lanes.right if vehicle.lane_right is None else vehicle.lane_right,
            self.junctions.ahead(t, vehicle) if self.junctions else None,
        )
        features = self._extractor.tick(t, road).round(FEATURE_DECIMALS)
        look, mesh = self._extractor.look, self.tracker.mesh
        face_in_frame, self._face_in_frame = self._face_in_frame, None
        seen = self.activity.take()
        return Tick(
            index=index,
            features=features,
            face_in_frame=face_in_frame,
            camera_yaw_deg=_as_logged(angles_of(mesh.rotation)[0]) if look and mesh else None,
            look=look and Look(*map(_as_logged, vars(look).values())),
            calibration=self._extractor.looks.calibration,
            vehicle=vehicle,
            lane_offset=_as_logged(lanes.offset),
            activity=seen.name if seen else None,
            activity_risk=seen.risk if seen else None,
            hand_low=seen.hand_low if seen else None,
            faults=faults,
            picture=self._picture.fault,
        )
