"""Where the driver looks and how open their eyes are, against their own calibration."""

from dataclasses import dataclass

from driver_models.features.lids import AWAKE_ABOVE, Lids
from driver_models.features.names import TICKS_PER_SECOND
from driver_models.features.neutral import SAMPLES_PER_SECOND, Calibration, NeutralPose
from driver_models.features.observations import Face
from driver_models.features.pose import angles_of

PITCH_GAIN = 1.5  # the mesh and the iris together read two thirds of a look up or down
EYES_SEEN_WITHIN_DEG = 45.0  # of the camera's axis; nearer to profile, an open eye reads as shut
IRIS_SEEN_ABOVE = 0.5  # of the openness
OPEN_MOUTH = 0.35  # wider is a yawn, which throws the head back


@dataclass
class Look:
    """Angles are from the driver's neutral pose. Left and up are positive."""

    head_yaw_deg: float
    head_pitch_deg: float
    gaze_yaw_deg: float | None = None
    gaze_pitch_deg: float | None = None
    eye_openness: float | None = None  # 1 is this driver's open eye, and 0 their shut one
    mouth_openness: float | None = None  # the gap between the lips, over the mouth's width
    head_shift: float | None = None  # from where the head has lately been, in face widths


class LookReader:
    def __init__(
        self, neutral: NeutralPose | None = None, saved: Calibration | None = None
    ) -> None:
        self.neutral = neutral or NeutralPose(saved=saved)
        self._lids = Lids(saved)
        self._openness: float | None = None
        self._ticks = 0
        self._publish()

    def recalibrate(self) -> None:
        self.neutral.forget()
        self._publish()

    def observe(self, t: float, face: Face, speed_kmh: float | None) -> None:
        """Call on every tick with a face, before `look`."""
        neutral, head = self.neutral, angles_of(face.rotation)
        usual_yaw, usual_pitch, _ = neutral.head_deg if neutral.has_pose else head
        in_view = abs(head[0]) < max(EYES_SEEN_WITHIN_DEG, abs(usual_yaw) + 12)
        openness = self._lids.openness(t, face, head[1] - usual_pitch) if in_view else None
        self._openness, self._ticks = openness, self._ticks + 1
        if (self._ticks - 1) % (TICKS_PER_SECOND // SAMPLES_PER_SECOND):
            return
        awake = openness is None or openness >= AWAKE_ABOVE
        if not neutral.has_pose or (awake and (face.mouth_openness or 0) < OPEN_MOUTH):
            if neutral.is_near(head):
                self._lids.learn(face, openness)
            neutral.learn(head, self._eye_direction(face), speed_kmh)
            self._publish()

    def look(self, face: Face, yaw_deg: float, pitch_deg: float, head_shift: float) -> Look:
        """The angles are the mesh's, from the neutral pose."""
        eyes, usual = self._eye_direction(face), self.neutral.eyes_deg
        gaze_yaw = gaze_pitch = None
        if eyes and usual:
            gaze_yaw = yaw_deg + eyes[0] - usual[0]
            gaze_pitch = PITCH_GAIN * (pitch_deg + eyes[1] - usual[1])
        return Look(
            yaw_deg,
            PITCH_GAIN * pitch_deg,
            gaze_yaw,
            gaze_pitch,
            self._openness,
            face.mouth_openness,
            head_shift,
        )

    def _eye_direction(self, face: Face) -> tuple[float, float] | None:
        return face.eye_direction_deg if (self._openness or 0) > IRIS_SEEN_ABOVE else None

    def _publish(self) -> None:
        neutral, lids = self.neutral, self._lids
        yaw, pitch, roll = neutral.head_deg
        eye_yaw, eye_pitch = neutral.eyes_deg or (0, 0)
        self.calibration = Calibration(
            yaw_deg=yaw,
            pitch_deg=pitch,
            roll_deg=roll,
            eye_yaw_deg=eye_yaw,
            eye_pitch_deg=eye_pitch,
            eye_openness=lids.open_gap,
            learned_s=neutral.learned_s,
            camera_moved=neutral.camera_moved,
            iris_contrast=lids.open_contrast,
            shut_ratio=lids.shut_ratio,
        )
