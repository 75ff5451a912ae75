"""Driver stories in which the unit loses the speed, the face or the eyes."""

from dataclasses import replace

import pytest

from tests.support.stories import assess, drive, during, look, no_face, vehicle
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.synthetic.script import Event

NAP = Event("eyes_closed", 30, 4)
NAP_WARNINGS = [("microsleep", 31), ("eyes_closed", 33)]
RED_LIGHT = during(5, 10, vehicle(speed_kmh=0))


def bus(**values):
    return lambda tick: replace(tick, vehicle=VehicleState(**values))


@pytest.mark.parametrize(
    "afterwards",
    [
        bus(),
        bus(gnss_speed_kmh=80),
        bus(speed_kmh=0, gnss_speed_kmh=80),
        bus(speed_kmh=0, yaw_rate_deg_s=9.0),
        bus(steering_deg=2.0),
    ],
    ids=["lost", "lost beside GNSS", "stuck beside GNSS", "stuck in a bend", "not available"],
)
def test_a_speed_that_fails_at_a_red_light_is_told_once_and_silences_nothing(afterwards):
    change = [RED_LIGHT, during(10, 99, afterwards)]
    assert drive(NAP, change=change) == [("speed_lost", 13), *NAP_WARNINGS]
    assert "speed" in assess(change=change)[-1].lost_senses


def test_a_bus_that_fails_at_speed_is_reported_until_it_returns():
    def unplugged(tick):
        return replace(tick, vehicle=VehicleState(), faults=("can_bus",))

    assert drive(NAP, change=during(5, 40, unplugged)) == [
        ("fault", 5),
        ("speed_lost", 8),
        *NAP_WARNINGS,
        ("recovered", 40),
        ("recovered", 40),
    ]


def test_gnss_keeps_a_car_with_a_dead_bus_quiet_at_the_next_stop():
    change = [during(5, 20, bus(gnss_speed_kmh=80)), during(20, 99, bus(gnss_speed_kmh=0))]
    assert drive(NAP, change=change) == [("speed_lost", 8)]


def test_a_car_left_empty_raises_nothing_after_its_bus_sleeps():
    events = Event("eyes_closed", 5, 10), Event("look_down", 18, 10, 40), Event("blind_spot", 0, 60)
    assert drive(*events, kmh=1, change=[during(30, 99, bus()), during(30, 99, no_face)]) == []


def test_a_driver_who_rests_in_a_parked_car_is_left_alone():
    rest = Event("look_down", 60, 40, 40), Event("eyes_closed", 110, 60)
    assert drive(*rest, kmh=0, change=during(70, 999, bus()), seconds=170) == []


def test_a_car_that_may_be_parked_never_sounds_one_kind_twice():
    reading = [Event("look_down", start, 8, 40) for start in range(15, 110, 12)]
    alerts = drive(*reading, kmh=0, change=during(5, 999, bus()), seconds=120)
    assert [kind for kind, _ in alerts] == ["speed_lost", "long_glance", "unresponsive"]


def test_a_car_taken_for_parked_is_watched_again_once_its_driver_watches_the_road():
    change = [during(0, 70, look(head_pitch_deg=-40)), during(70, 999, bus())]
    alerts = drive(Event("eyes_closed", 150, 2), kmh=0, change=change, seconds=160)
    assert alerts == [("speed_lost", 130), ("microsleep", 151)]


def test_mirror_checks_do_not_keep_a_driven_car_taken_for_parked():
    checks = [Event("glance", start, 1.2, 50) for start in range(80, 160, 15)]
    change = [during(0, 70, look(head_pitch_deg=-40)), during(70, 999, bus())]
    alerts = drive(*checks, Event("eyes_closed", 150, 2), kmh=0, change=change, seconds=160)
    assert [kind for kind, _ in alerts] == ["speed_lost", "microsleep"]
    assert 130 < alerts[0][1] < 140


def test_a_hidden_face_is_told_once_within_ten_seconds_despite_glimpses():
    def hidden(tick):
        return no_face(tick) if tick.t > 10 and tick.index % 50 else tick

    assert drive(change=hidden) == [("camera_cannot_see", 19)]


@pytest.mark.parametrize("picture", ["frozen", "covered"])
def test_a_useless_picture_is_a_fault_that_shows_until_it_clears(picture):
    change = during(10, 30, lambda tick: replace(tick, look=None, picture=picture))
    assert drive(change=change) == [
        ("fault", 10),
        ("camera_cannot_see", 14),
        ("recovered", 30),
        ("recovered", 33),
    ]
    assert picture in assess(change=change)[29 * 25].lost_senses["cabin_camera"]


def test_dark_glasses_are_told_once_and_the_head_is_still_watched():
    story, glasses = Event("glance", 30, 4, 60), during(5, 99, look(eye_openness=None))
    assert drive(story, change=glasses) == [("eyes_unseen", 13), ("long_glance", 33)]
    assert "eyes" in assess(change=glasses)[-1].lost_senses
