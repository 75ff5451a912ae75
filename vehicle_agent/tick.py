"""The line between perceiving and deciding: all that is known at one 25th of a second."""

from dataclasses import dataclass, field

from driver_models.features.look import Look
from driver_models.features.names import TICKS_PER_SECOND
from driver_models.features.neutral import Calibration
from driver_models.features.observations import Floats
from vehicle_agent.sensors.vehicle import VehicleState

UNSURE = "?"


@dataclass(slots=True)  # not frozen, which would make a tick several times as slow to build
class Tick:
    """Decisions read nothing else, so a log of ticks explains every prediction and alert."""

    index: int  # from 1
    features: Floats
    face_in_frame: bool | None = None  # None if the camera sent no frame since the last tick
    camera_yaw_deg: float | None = None
    look: Look | None = None
    calibration: Calibration = field(default_factory=Calibration)
    vehicle: VehicleState = field(default_factory=VehicleState)
    lane_offset: float | None = None  # left of the lane's middle, in lane widths
    activity: str | None = None  # the class of a frame since the last tick, or UNSURE
    faults: tuple[str, ...] = ()
    picture: str | None = None  # "frozen" or "covered", if the cabin's picture is of no use
    activity_risk: str | None = None  # none, mild or serious
    hand_low: bool | None = None  # in that same frame
    t: float = field(init=False)

    def __post_init__(self) -> None:
        self.t = self.index / TICKS_PER_SECOND

    @property
    def blind(self) -> bool:
        """A missing face is the camera's doing, and says nothing of the driver."""
        return self.picture is not None or "cabin_camera" in self.faults


def tick_after(t: float) -> int:
    """The first tick that may use a frame taken at `t`."""
    return int(t * TICKS_PER_SECOND + 1e-4) + 1
