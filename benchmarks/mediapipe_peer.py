"""The alternative, run in MediaPipe's own environment: `landmarks VIDEO OUT` or `replay VIDEO`."""

import sys
import time

import cv2
import mediapipe
import numpy as np


def frames(path):
    video = cv2.VideoCapture(path)
    while (frame := video.read()[1]) is not None:
        yield video.get(cv2.CAP_PROP_POS_MSEC) / 1000, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def points_of(result):
    """As shares of the picture's width and height."""
    if not result.multi_face_landmarks:
        return np.full((468, 2), np.nan)
    marks = result.multi_face_landmarks[0].landmark[:468]
    return np.array([(mark.x, mark.y) for mark in marks])


def landmarks(path, out):
    """Only `process` is timed: not decoding, and not reading the landmarks out."""
    images = [image for _, image in frames(path)]
    with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as mesh:
        mesh.process(np.zeros_like(images[0]))
        started = time.process_time()
        results = [mesh.process(image) for image in images]
        cpu_s = time.process_time() - started
    np.savez(out, cpu_s=cpu_s, points=list(map(points_of, results)))


def replay(path):
    import torch

    from driver_models.features.names import FEATURES
    from driver_models.intention.architecture import PRESETS
    from driver_models.intention.mtsct import MTSCT

    torch.set_num_threads(1)
    network, window = MTSCT(PRESETS["paper"]).eval(), np.zeros((150, len(FEATURES)), np.float32)
    before, second = np.zeros((468, 2)), 1
    with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as mesh, torch.no_grad():
        for t, image in frames(path):
            points = np.nan_to_num(points_of(mesh.process(image))) * image.shape[1::-1]
            window = np.roll(window, -1, axis=0)
            window[-1, :6] = np.histogram(
                (points - before)[:, 0], [-1e9, -5, -2.5, 0, 2.5, 5, 1e9]
            )[0]
            before = points
            if t >= second:
                print(second, network(torch.from_numpy(window)[None])[0, -1].softmax(0).tolist())
                second += 1


if __name__ == "__main__":
    {"landmarks": landmarks, "replay": replay}[sys.argv[1]](*sys.argv[2:])
