"""Finds faces with BlazeFace, which sees only those that fill about a sixth of its input."""

from dataclasses import dataclass
from math import atan2, dist, exp

import numpy as np

from foreglance_export.runner import Runner
from vehicle_agent.perception.crops import CropNetwork
from vehicle_agent.sensors.picture import Picture, Region

_SIDE = 128
_FACE_TO_MESH_REGION = 1.6
_MOST_FACES = 4


@dataclass(frozen=True)
class Detection:
    region: Region  # where the mesh should look
    score: float


def _anchors(cells: int, per_cell: int) -> np.ndarray:
    centres = (np.arange(cells) + 0.5) * _SIDE / cells
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


_ANCHORS = np.concatenate([_anchors(16, 2), _anchors(8, 6)]).astype(np.float32)


class FaceDetector:
    def __init__(self, runner: Runner) -> None:
        self._network = CropNetwork(runner, _SIDE, black=-1.0)

    def detect(self, picture: Picture, region: Region, min_score: float) -> list[Detection]:
        """Best first."""
        boxes, logits = self._network(picture, region)
        logits = logits.ravel()
        likely = np.flatnonzero(logits > np.log(min_score / (1 - min_score)))
        found: list[Detection] = []
        for anchor in likely[np.argsort(-logits[likely])]:
            box = boxes[0, anchor].reshape(8, 2)
            points = self._network.to_picture(box + _ANCHORS[anchor], region).tolist()
            centre, _, right_eye, left_eye, _, mouth, *_ = points
            if any(
                dist(centre, (old.region.x, old.region.y)) < old.region.size / 3 for old in found
            ):
                continue
            # Mouth to eyes, because from the side both eyes are in one place.
            up_x, up_y = ((right_eye[k] + left_eye[k]) / 2 - mouth[k] for k in (0, 1))
            size = max(float(box[1, 0]), 4.0) * region.size / _SIDE * _FACE_TO_MESH_REGION
            face = Region(centre[0], centre[1], size, atan2(up_x, -up_y))
            found.append(Detection(face, 1 / (1 + exp(-logits[anchor]))))
            if len(found) == _MOST_FACES:
                break
        return found
