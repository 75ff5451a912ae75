import zipfile
from functools import cache

import cv2
import numpy as np
import pytest

from driver_models.features.pose import angles_of
from foreglance_export.runner import load_on_cpu
from vehicle_agent.perception.flow import MeshFlow
from vehicle_agent.perception.mesh import MeshNetwork
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.sensors.video import VideoFile
from vehicle_agent.synthetic.driver import Pose, Seat, render_cabin

load = cache(load_on_cpu)


class Cabin:
    def __init__(self, graphs, side="auto"):
        self.tracker, self.t = FaceTracker(graphs, load, side), 0.0

    def watch(self, occupants, seconds=0.2, through=lambda image: image):
        """The face in each frame."""
        picture = Picture.from_rgb(np.ascontiguousarray(through(render_cabin(960, 540, occupants))))
        faces = []
        for _ in range(round(seconds * 25)):
            self.t += 0.04
            faces.append(self.tracker.track(self.t, picture))
        return faces


def place(face):
    return face.points[:, 0].mean() / 960


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (40, 0), (-40, 0), (20, -15), (0, 15)])
def test_head_pose_is_positive_to_the_left_and_up(graphs, yaw, pitch):
    face = Cabin(graphs).watch({Seat(): Pose(yaw, pitch)})[-1]
    assert angles_of(face.rotation)[:2] == pytest.approx((yaw, pitch), abs=6)


def test_eyes_give_direction_and_openness(graphs):
    left, right, shut = (
        Cabin(graphs).watch({Seat(): pose})[-1]
        for pose in (Pose(eye_yaw_deg=21), Pose(eye_yaw_deg=-21), Pose(eyes_open=False))
    )
    assert left.eye_direction_deg[0] > 8 and right.eye_direction_deg[0] < -8
    assert shut.eye_openness < 0.2 * left.eye_openness
    assert shut.eye_direction_deg is None


@pytest.mark.parametrize("x", [0.15, 0.85])
def test_a_small_face_in_dim_infrared_is_found_at_once(graphs, x):
    def infrared(image):
        return (image.mean(axis=2, keepdims=True) * 0.25).astype(np.uint8).repeat(3, axis=2)

    faces = Cabin(graphs).watch({Seat(x, 0.4, 0.08): Pose()}, through=infrared)
    assert [place(face) for face in faces] == pytest.approx([x] * 5, abs=0.02)


@pytest.mark.parametrize("x", [0.27, 0.73])
def test_the_nearer_face_drives_and_a_passenger_never_takes_over(graphs, x):
    cabin, driver, passenger = Cabin(graphs), Seat(x, 0.45, 0.3), Seat(1 - x, 0.45, 0.22)
    assert place(cabin.watch({driver: Pose(), passenger: Pose()})[-1]) == pytest.approx(x, abs=0.03)
    assert not any(cabin.watch({passenger: Pose()}, seconds=4))
    back = cabin.watch({driver: Pose(20), passenger: Pose()})
    assert place(back[0]) == pytest.approx(x, abs=0.06)  # in the very first frame


@pytest.mark.parametrize(("side", "x"), [("left", 0.73), ("right", 0.27)])
def test_the_wheels_side_decides_between_two_front_seats(graphs, side, x):
    cabin, driver, passenger = Cabin(graphs, side), Seat(x, 0.45, 0.25), Seat(1 - x, 0.45, 0.27)
    cabin.watch({passenger: Pose()}, seconds=1)  # the passenger got in first
    assert place(cabin.watch({driver: Pose(), passenger: Pose()}, seconds=9)[-1]) == pytest.approx(
        x, abs=0.03
    )


def test_flow_follows_a_face_whose_chin_is_off_the_picture(graphs):
    def picture(x):
        return Picture.from_rgb(render_cabin(640, 480, {Seat(x, 0.915, 0.4): Pose()}))

    tracker = FaceTracker(graphs, load)
    before = tracker.track(0, picture(0.5))
    carried = MeshFlow(picture(0.5), tracker.mesh).follow(picture(0.51))
    assert before and tracker.mesh.points[:, 1].max() > 500
    assert (carried.points - tracker.mesh.points)[:, :2].mean(axis=0) == pytest.approx(
        (6.4, 0), abs=0.7
    )


def test_flow_carries_real_fast_turns_close_to_what_the_network_reads(data, graphs):
    tracker, network = (
        FaceTracker(graphs, load),
        MeshNetwork(load("face_mesh", graphs["face_mesh"])),
    )
    errors_deg, carried = [], []
    for t, picture in VideoFile(data / "video/face_turns_small.gif"):
        tracker.track(t, picture)
        fitted = network.fit(picture, tracker.mesh.region)
        errors_deg.append(abs(angles_of(tracker.mesh.rotation)[0] - angles_of(fitted.rotation)[0]))
        carried.append(tracker.mesh.eyes is None)
    assert np.mean(carried) > 0.5
    assert np.mean(errors_deg) < 2.5


def test_a_knocked_camera_finds_the_driver_again(graphs):
    cabin = Cabin(graphs)
    cabin.watch({Seat(0.8, 0.4, 0.25): Pose()}, seconds=1)
    assert place(cabin.watch({Seat(0.2, 0.5, 0.25): Pose()}, seconds=2.5)[-1]) == pytest.approx(
        0.2, abs=0.03
    )


@pytest.mark.parametrize(
    ("video", "least", "most"),
    [
        ("face_turns_and_nods.mp4", 0.99, 1),
        ("face_turns_small.gif", 1, 1),
        ("cabin_fisheye_and_road.gif", 0.8, 1),
        ("road_street_lane_change.gif", 0, 0),
        ("road_rightmost_lane.mp4", 0, 0),
    ],
)
def test_real_faces_are_found_and_roads_are_not_faces(data, graphs, video, least, most):
    tracker = FaceTracker(graphs, load)
    found = [tracker.track(*frame) is not None for frame in VideoFile(data / "video" / video)]
    assert least <= np.mean(found) <= most


def test_real_side_views_are_mostly_found(data, graphs):
    tracker, found = FaceTracker(graphs, load), []
    with zipfile.ZipFile(data / "statefarm_640x480_sample.zip") as archive:
        for number, name in enumerate(
            sorted(n for n in archive.namelist() if n.endswith(".jpg"))[::3]
        ):
            image = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
            cropped = image[number % 2 * 2 :, :, ::-1].copy()  # a new size is a new camera
            found.append(tracker.track(number, Picture.from_rgb(cropped)) is not None)
    assert np.mean(found) > 0.7


def test_real_yawns_are_read_as_wide_mouths(data, graphs):
    """The mesh without the lips' network reads half of these under 0.36."""
    with zipfile.ZipFile(data / "yawn_stills.zip") as archive:
        names = sorted(
            n for n in archive.namelist() if n.startswith("yawn/") and n.endswith(".jpg")
        )
        images = [
            cv2.imdecode(np.frombuffer(archive.read(n), np.uint8), cv2.IMREAD_COLOR)
            for n in names[::9]
        ]
    faces = [
        FaceTracker(graphs, load).track(0, Picture.from_rgb(each[..., ::-1].copy()))
        for each in images
    ]
    assert np.mean([face.mouth_openness > 0.36 for face in faces]) >= 0.85
