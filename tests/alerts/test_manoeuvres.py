"""Driver stories. Each gives what the driver and the car do, and the alerts that must follow."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.stories import assess, drive, during, look, no_face, vehicle
from vehicle_agent.synthetic.script import LEFT, RIGHT, Event

LEFT_PREDICTED = {
    9: "left_lane_change",
    10: "left_lane_change",
    11: "left_turn",
    13: "left_lane_change",
}
LOOKS_LEFT = Event("glance", 9, 1.2, 40)


def changes_lane(side=LEFT, seconds=5, start_s=12):
    """The lane camera's view of a lane change."""

    def change(tick):
        progress = np.clip((tick.t - start_s) / seconds, 0, 1)
        lanes = side * (progress - np.sin(2 * np.pi * progress) / (2 * np.pi))
        return vehicle(lane_offset_m=3.5 * ((lanes + 0.5) % 1 - 0.5), yaw_rate_deg_s=None)(tick)

    return change


def alerts_of(*events, **story):
    return [alert for each in assess(*events, seconds=25, **story) for alert in each.alerts]


def about_the_move(*events, **story):
    return [(each.kind, each.level) for each in alerts_of(*events, **story) if each.intent]


def test_a_prediction_alone_is_one_silent_notice():
    assert drive(predicted=LEFT_PREDICTED) == [("manoeuvre", 10)]


def test_one_second_of_a_predicted_lane_change_is_no_notice_but_arms_the_warnings():
    alerts = drive(Event("blind_spot", 12, 5, LEFT), predicted={10: "left_lane_change"})
    assert alerts == [("blind_spot", 12)]


def test_a_later_prediction_is_a_new_notice():
    assert drive(predicted={10: "left_turn", 30: "left_turn"}) == [
        ("manoeuvre", 10),
        ("manoeuvre", 30),
    ]


def test_a_driver_who_moves_left_without_signalling_is_warned_once():
    alerts = drive(LOOKS_LEFT, Event("lane_change", 12, 5, LEFT), predicted=LEFT_PREDICTED)
    assert alerts == [("manoeuvre", 10), ("unsignalled_manoeuvre", 13)]


@pytest.mark.parametrize("signal", [Event("signal", 11, 6, LEFT), Event("signal", 11, 0.5, LEFT)])
def test_a_driver_who_signals_is_not(signal):
    assert drive(
        LOOKS_LEFT, signal, Event("lane_change", 12, 5, LEFT), predicted=LEFT_PREDICTED
    ) == [("manoeuvre", 10)]


def test_a_car_whose_turn_signals_are_unknown_cannot_accuse_its_driver():
    alerts = drive(
        LOOKS_LEFT,
        Event("lane_change", 12, 5, LEFT),
        predicted=LEFT_PREDICTED,
        change=vehicle(left_signal=None),
    )
    assert alerts == [("manoeuvre", 10)]


def test_a_long_bend_is_not_a_move():
    assert drive(predicted=LEFT_PREDICTED, change=vehicle(yaw_rate_deg_s=4.0)) == [
        ("manoeuvre", 10)
    ]


def test_a_road_camera_that_sees_the_car_keep_its_lane_overrules_the_yaw_rate():
    alerts = drive(
        Event("turn", 12, 5, 20),
        predicted=LEFT_PREDICTED,
        change=lambda tick: replace(tick, lane_offset=0.0),
    )
    assert alerts == [("manoeuvre", 10)]


@pytest.mark.parametrize(("side", "expected"), [(LEFT, [("blind_spot", 12)]), (RIGHT, [])])
def test_an_occupied_blind_spot_warns_on_the_predicted_side_only(side, expected):
    assert drive(Event("blind_spot", 12, 20, side), predicted=LEFT_PREDICTED)[1:] == expected


@pytest.mark.parametrize(
    "change",
    [
        during(7, 11, look(mouth_openness=0.8)),
        during(9, 11, look(head_pitch_deg=-30)),
        lambda tick: replace(tick, calibration=replace(tick.calibration, learned_s=1)),
    ],
)
def test_a_yawn_a_bowed_head_or_a_new_calibration_gives_no_notice(change):
    assert drive(predicted={10: "left_turn"}, change=change) == []


UNCHECKED, UNSIGNALLED = ("unchecked_manoeuvre", "warning"), ("unsignalled_manoeuvre", "warning")
SIGNALS_LEFT = Event("signal", 11, 6, LEFT)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([LOOKS_LEFT, SIGNALS_LEFT], []),
        ([LOOKS_LEFT], [UNSIGNALLED]),
        ([], [UNCHECKED, UNSIGNALLED]),
        ([SIGNALS_LEFT], [("unchecked_manoeuvre", "notice")]),
        ([Event("glance", 9, 1.2, -40)], [UNCHECKED, UNSIGNALLED]),  # the wrong mirror
        ([Event("glance", 3, 1.2, 40)], [UNCHECKED, UNSIGNALLED]),  # too long ago
        ([LOOKS_LEFT, Event("signal", 11, 6, RIGHT)], [UNSIGNALLED]),
    ],
)
def test_with_no_model_a_lane_change_is_judged_by_the_look_and_the_signal(events, expected):
    assert about_the_move(*events, change=changes_lane()) == expected


def test_a_fleet_may_make_a_signalled_unchecked_move_sound():
    found = about_the_move(SIGNALS_LEFT, change=changes_lane(), signalled_unchecked="warning")
    assert found == [UNCHECKED]


def test_a_kind_that_is_switched_off_does_not_hide_a_lesser_one():
    found = about_the_move(change=changes_lane(), enabled={"unchecked_manoeuvre": False})
    assert found == [UNSIGNALLED]


def test_a_driver_whom_the_camera_lost_is_not_accused_of_not_looking():
    assert about_the_move(change=[changes_lane(), during(9, 11, no_face)]) == [UNSIGNALLED]


@pytest.mark.parametrize("lapse", [Event("eyes_closed", 12, 3), Event("look_down", 11, 4, 40)])
def test_drifting_with_the_eyes_off_the_road_outranks_all_else_even_after_a_look(lapse):
    alerts = alerts_of(LOOKS_LEFT, lapse, change=changes_lane())
    most_urgent = max(alerts, key=lambda each: each.priority)
    assert (most_urgent.kind, most_urgent.message) == ("unchecked_manoeuvre", "Drifting left")


def test_a_prediction_brings_the_warning_forward():
    plain, predicted = (
        alerts_of(LOOKS_LEFT, change=changes_lane(seconds=8), predicted=each)[-1]
        for each in (None, LEFT_PREDICTED)
    )
    assert plain.kind == predicted.kind == "unsignalled_manoeuvre"
    assert predicted.t + 0.3 < plain.t < 16 - 0.5  # the line is crossed at 16 s


def test_yaw_rate_alone_sounds_nothing():
    assert drive(Event("lane_change", 12, 5, LEFT), Event("blind_spot", 5, 20, LEFT)) == []


def test_a_move_towards_an_occupied_blind_spot_warns_with_no_model_and_no_signal():
    found = about_the_move(LOOKS_LEFT, Event("blind_spot", 5, 20, LEFT), change=changes_lane())
    assert found == [("blind_spot", "warning"), UNSIGNALLED]


def test_a_turn_signal_warns_once_of_each_vehicle_in_its_blind_spot():
    flashes = [Event("signal", 10 + 0.7 * k, 0.35, RIGHT) for k in range(40)]
    passing = [Event("blind_spot", start, 4, RIGHT) for start in (8, 25)]
    assert drive(*flashes, *passing) == [("blind_spot", 10), ("blind_spot", 25)]


def test_a_second_lane_change_is_warned_of_though_the_prediction_never_lapsed():
    twice = [changes_lane(), during(17, 25, changes_lane(start_s=18))]
    predicted = dict.fromkeys(range(10, 22), "left_lane_change")
    found = about_the_move(change=twice, predicted=predicted)
    assert found[1:] == [UNCHECKED, UNSIGNALLED] * 2


def test_an_early_blind_spot_warning_does_not_silence_the_move():
    passing = Event("blind_spot", 8, 12, LEFT)
    found = about_the_move(passing, change=changes_lane(), predicted={11: "left_lane_change"})
    assert found == [("blind_spot", "warning"), UNCHECKED, UNSIGNALLED]


@pytest.mark.parametrize(("signals_at", "expected"), [(11, [11]), (4, [4, 13])])
def test_a_driver_who_waits_and_then_moves_all_the_same_is_told_again(signals_at, expected):
    events = LOOKS_LEFT, Event("signal", signals_at, 15, LEFT), Event("blind_spot", 2, 20, LEFT)
    assert drive(*events, change=changes_lane()) == [("blind_spot", t) for t in expected]


@pytest.mark.parametrize(
    ("kmh", "predicted_at", "expected"),
    [(25, 11, [UNSIGNALLED]), (40, 11, []), (12, 20, [])],  # a turn, a bend, and a past turn
)
def test_a_predicted_turn_needs_a_signal(kmh, predicted_at, expected):
    by_gnss = vehicle(yaw_rate_deg_s=None)

    def turns(tick):
        return vehicle(heading_deg=np.interp(tick.t, [12, 17], [180, 90]))(by_gnss(tick))

    found = about_the_move(kmh=kmh, change=turns, predicted={predicted_at: "left_turn"})
    assert found == [("manoeuvre", "notice"), *expected]


def test_hazard_lights_are_no_turn_signal():
    hazards = vehicle(left_signal=True, right_signal=True)
    assert drive(Event("blind_spot", 8, 4, RIGHT), change=hazards) == []
