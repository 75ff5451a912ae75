"""Stories of how a driver's pose and eyes are learned, from synthetic faces."""

from dataclasses import replace

import pytest

from driver_models.datasets.synthetic import face_at
from driver_models.features.extractor import FeatureExtractor
from driver_models.features.observations import RoadContext
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.live.saved_calibration import load_calibration, save_calibration

SHUT = WarningSettings().shut_below


class Driver:
    def __init__(self, saved=None):
        self.extractor, self.t = FeatureExtractor(saved=saved), 0.0

    def hold(self, seconds, yaw=0, gap=0.3, iris=0.04, blinks_to=None):
        """The last look. `blinks_to` is the share of `gap` and `iris` that a blink leaves."""
        face = face_at(yaw)
        for tick in range(round(seconds * 25)):
            share = blinks_to if blinks_to is not None and 40 <= tick % 50 < 45 else 1
            self.extractor.see(
                self.t, replace(face, eye_openness=gap * share, iris_contrast=iris * share)
            )
            self.t += 0.04
            self.extractor.tick(self.t, RoadContext(speed_kmh=80))
        return self.extractor.look

    @property
    def calibration(self):
        return self.extractor.looks.calibration


def test_the_first_second_is_enough_to_see_a_long_glance():
    driver = Driver()
    driver.hold(0.8, yaw=15)
    assert driver.hold(4, yaw=-40).head_yaw_deg == pytest.approx(-55, abs=1)


def test_forty_seconds_of_looking_aside_are_not_learned():
    driver = Driver()
    driver.hold(6)
    assert driver.hold(40, yaw=40).head_yaw_deg == pytest.approx(40, abs=1)
    assert driver.hold(0.1).head_yaw_deg == pytest.approx(0, abs=1)


@pytest.mark.parametrize(("seconds", "yaw"), [(0.2, -30), (4, 60)])
def test_a_drive_that_begins_with_a_look_aside_is_put_right_before_a_warning(seconds, yaw):
    driver = Driver()
    driver.hold(seconds, yaw=yaw)
    assert driver.hold(2.9, yaw=10).head_yaw_deg == pytest.approx(0, abs=1)


def test_a_pose_that_never_returns_is_a_moved_camera_and_the_old_one_is_remembered():
    driver = Driver()
    driver.hold(20)
    assert driver.hold(90.5, yaw=35).head_yaw_deg == pytest.approx(0, abs=1)
    assert driver.calibration.camera_moved
    driver.hold(3, yaw=35)
    assert driver.calibration.trusted and not driver.calibration.camera_moved
    assert driver.hold(2.9).head_yaw_deg == pytest.approx(0, abs=1)


def test_eyes_that_the_mesh_leaves_half_open_stay_shut_however_long():
    driver = Driver()
    driver.hold(1)
    assert driver.hold(120, gap=0.16, iris=0.02).eye_openness < SHUT
    assert driver.hold(0.1).eye_openness == pytest.approx(1)


def test_a_change_of_light_alone_does_not_shut_the_eyes():
    driver = Driver()
    driver.hold(5)
    assert driver.hold(1, iris=0.018).eye_openness > 0.45


def test_deep_blinks_show_that_narrow_eyes_are_not_shut():
    driver = Driver()
    driver.hold(12, blinks_to=0.1)
    assert driver.hold(1, gap=0.17, iris=0.023).eye_openness > SHUT


def test_a_saved_calibration_sees_eyes_that_are_shut_from_the_start(tmp_path):
    earlier, path = Driver(), tmp_path / "calibration.json"
    earlier.hold(25, yaw=20)
    save_calibration(path, [earlier.calibration])
    look = Driver(load_calibration(path)).hold(4, yaw=-15, gap=0.2, iris=0.012)
    assert look.eye_openness < SHUT
    assert look.head_yaw_deg == pytest.approx(-35, abs=1)


def test_another_drivers_narrow_eyes_are_learned_from_their_blinks():
    driver = Driver()
    driver.hold(30, gap=0.36)
    assert driver.hold(1, gap=0.19, iris=0.02).eye_openness < SHUT
    assert driver.hold(9, gap=0.19, iris=0.02, blinks_to=0.2).eye_openness > 0.9


@pytest.mark.parametrize(
    "content",
    [b"", b"\0" * 200, b'{"calibration": {"yaw_deg": NaN}}', b'{"calibration": {"shut_ratio": 1}}'],
)
def test_a_damaged_calibration_is_set_aside(tmp_path, content):
    (path := tmp_path / "calibration.json").write_bytes(content)
    assert load_calibration(path) is None
    assert not path.exists()


def test_a_shut_eye_whose_upper_lid_is_the_rim_of_a_pair_of_glasses_is_seen_by_its_iris():
    driver = Driver()
    driver.hold(5, gap=0.22, iris=0.012)
    assert driver.hold(0.6, gap=0.2, iris=0.006).eye_openness > SHUT  # it may be glare
    assert driver.hold(30, gap=0.2, iris=0.006).eye_openness < SHUT
    assert driver.hold(0.1, gap=0.22, iris=0.012).eye_openness == pytest.approx(1)


def test_narrow_eyes_with_no_iris_from_the_first_frame_are_shut_unless_they_blink():
    driver = Driver()
    assert driver.hold(10, gap=0.2, iris=0.005).eye_openness < SHUT
    driver.hold(6, gap=0.2, iris=0.005, blinks_to=0.2)
    assert driver.hold(10, gap=0.2, iris=0.005).eye_openness == pytest.approx(1)
