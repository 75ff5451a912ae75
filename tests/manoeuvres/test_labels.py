import csv
import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driver_models.features.names import CLASSES, FEATURES
from foreglance.errors import InputError
from tests.support.programs import agent
from vehicle_agent.labelling.labeller import Labeller
from vehicle_agent.manoeuvres.hindsight import Hindsight
from vehicle_agent.manoeuvres.labels import Survey
from vehicle_agent.manoeuvres.listing import checked_motions, move_rows
from vehicle_agent.manoeuvres.motion import Motion, motion_of
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.synthetic.script import LEFT, RIGHT, Event, Script
from vehicle_agent.tick import Tick

T = np.arange(1250) / 25


def manoeuvres(motions):
    return [(each.kind, each.onset / 25) for each in Survey(motions).manoeuvres()]


def at_20_s(*kinds):
    return [(kind, pytest.approx(20.5, abs=1.5)) for kind in kinds]


def driven(kmh, *events):
    script = Script(50, events, kmh)
    return [motion_of(script.vehicle(t)) for t in T]


def in_lane(times, offsets_m, blind=(0, 0)):
    offsets = np.interp(T, times, offsets_m)
    return [
        motion_of(VehicleState(90, lane_offset_m=None if blind[0] < t < blind[1] else each))
        for t, each in zip(T, offsets, strict=True)
    ]


@pytest.mark.parametrize(
    ("kmh", "events", "expected"),
    [
        (110, [Event("lane_change", 20, 6.5, RIGHT)], ["right_lane_change"]),
        (50, [Event("lane_change", 20, 4, LEFT)], ["left_lane_change"]),
        (30, [Event("turn", 20, 5, -90)], ["right_turn"]),
        (80, [Event("turn", 20, 12, 70)], []),  # a bend
        (90, [Event("turn", 20, 3, 9), Event("turn", 23, 3, -9)], []),  # an S-bend, 12 m wide
        (8, [Event("turn", 20, 6, 90)], []),  # parking
        (25, [Event("turn", 20, 12, 270)], []),  # a roundabout
        (30, [Event("turn", 20, 4, 40)], []),
        (30, [Event("signal", 18, 5, LEFT), Event("turn", 20, 4, 40)], ["left_turn"]),  # a fork
        (90, [Event("signal", 18, 5, RIGHT), Event("lane_change", 20, 5, LEFT)], []),
    ],
)
def test_what_is_clear_is_labelled_and_what_is_doubtful_is_not(kmh, events, expected):
    assert manoeuvres(driven(kmh, *events)) == at_20_s(*expected)


def test_a_signal_makes_a_label_surer():
    change = Event("lane_change", 20, 5, LEFT)
    (plain,) = Survey(driven(90, change)).manoeuvres()
    (signalled,) = Survey(driven(90, Event("signal", 18, 4, LEFT), change)).manoeuvres()
    assert (plain.confidence, signalled.confidence, signalled.signalled) == (0.7, 0.95, True)


def test_gnss_alone_finds_a_turn_across_north_and_straight_driving():
    headings = np.interp(T // 1, [20, 25], [45, -45]) % 360
    motions = [motion_of(VehicleState(25, heading_deg=each)) for each in headings]
    assert manoeuvres(motions) == at_20_s("left_turn")
    assert [bool(Survey(motions).straight_at(25 * t)) for t in (10, 17, 35)] == [True, False, True]


def test_a_receiver_that_points_anywhere_at_a_red_light_finds_no_turn():
    stopped = (T > 20) & (T < 30)
    headings = np.where(stopped, np.random.default_rng(0).uniform(0, 360, len(T)), 10)
    states = [
        VehicleState(0 if still else 30, heading_deg=each)
        for still, each in zip(stopped, headings, strict=True)
    ]
    assert manoeuvres(list(map(motion_of, states))) == []


@pytest.mark.parametrize(
    ("motions", "expected"),
    [
        (in_lane([20, 22, 22.02, 24], [0, 1.75, -1.75, 0]), ["left_lane_change"]),
        (in_lane([20, 22, 23], [0, -1.4, 0], blind=(22, 24)), ["right_lane_change"]),
        (in_lane([10, 22, 22.02], [0, 1.1, 0]), ["left_lane_change"]),  # a slow drift
        (in_lane([20, 22, 22.02, 22.5, 22.52], [0, 1.5, -1, -1, 0]), ["left_lane_change"]),
        (in_lane([19, 20, 22, 22.02], [0, 1.5, 1.5, 0], blind=(19, 21.7)), []),  # a wrong line
        (in_lane([20, 22, 25], [0, 1.5, 0]), []),  # a wander
        (in_lane([20, 22, 22.02, 23, 23.02, 25], [0, 1.75, -1.75, -1.75, 1.75, 0]), []),
        (in_lane([20, 22, 22.02], [0.8, 1.5, 0.75]), []),  # the camera corrects itself
    ],
)
def test_a_lane_change_is_a_crossing_however_the_camera_reports_it(motions, expected):
    assert manoeuvres(motions) == at_20_s(*expected)


def test_the_detector_gives_the_time_to_the_line_and_never_reads_ahead():
    motions = list(enumerate(in_lane([20, 23.5, 23.52, 27], [0, 1.75, -1.75, 0])))
    (move,) = move_rows(motions)
    assert move["t"] + move["crossing_in_s"] == pytest.approx(23.3, abs=0.15)
    assert move["crossing_in_s"] > 1
    assert list(move_rows(motions[: round(move["t"] * 25) + 1])) == [move]


@pytest.mark.parametrize(("bend_deg_s", "expected"), [(0, 1), (5, 0)])
def test_a_swing_towards_the_line_is_a_move_unless_the_road_winds(bend_deg_s, expected):
    bends = bend_deg_s * np.sin(T * 2 * np.pi / 12)
    swing = zip(in_lane([20, 22, 24], [0, 1.1, 0]), bends, strict=True)
    motions = [motion._replace(yaw_rate_deg_s=bend) for motion, bend in swing]
    assert len(list(move_rows(enumerate(motions)))) == expected


def test_a_slow_drift_is_seen_before_the_line():
    (move,) = move_rows(enumerate(in_lane([10, 27.5, 27.52], [0, 1.75, -1.75])))
    assert 24 < move["t"] < 27


def test_a_lane_that_widens_into_a_slip_road_is_no_move():
    wider = np.interp(T, [20, 21], [0, 1.2])
    motions = [Motion(90, 0, 0, 0, 0.5 + each / 2, 3.5 + each) for each in wider]
    assert not list(move_rows(enumerate(motions)))


def test_crossing_a_line_in_a_corner_is_not_a_new_move_on_every_tick():
    crossing = in_lane([20, 23.5, 23.52, 27], [0, -1.75, 1.75, 0])
    motions = [each._replace(speed_kmh=30, yaw_rate_deg_s=20) for each in crossing]
    assert [each["label"] for each in move_rows(enumerate(motions))] == [
        "left_turn",
        "right_lane_change",
        "left_turn",
    ]


@pytest.mark.parametrize("every_s", [10, 100])
def test_a_stream_gets_each_label_of_the_whole_drive_once(every_s):
    events = [Event("turn", 30 + 21.3 * k, 5, 90 * (-1) ** k) for k in range(6)]
    script, hindsight = Script(150, tuple(events), 28), Hindsight(every_s)
    motions = [motion_of(script.vehicle(k / 25)) for k in range(3750)]
    settled = [*(hindsight.add(*each) for each in enumerate(motions)), hindsight.finish()]
    streamed = [(it.kind, it.onset / 25) for each in settled if each for it in each.manoeuvres]
    assert len(streamed) == 6
    assert streamed == [(kind, pytest.approx(t, abs=0.3)) for kind, t in manoeuvres(motions)]


def test_a_yaw_rate_that_steering_shows_to_have_lost_its_sign_is_refused(tmp_path):
    turns = [0] * 50 + [18] * 125 + [0] * 50 + [-18] * 125
    states = [(k, VehicleState(25, abs(each), 7 * each), None) for k, each in enumerate(turns)]
    with pytest.raises(InputError, match="never goes negative"):
        list(checked_motions(states, tmp_path))


def sometimes(low, high):
    return st.floats(low, high) | st.just(float("nan"))


MOTIONS = st.builds(
    Motion,
    sometimes(0, 320),
    sometimes(-120, 120),
    sometimes(0, 360),
    st.sampled_from([-1, 0, 1, float("nan")]),
    sometimes(-10, 10),
    st.floats(2, 20),
)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(MOTIONS, st.integers(1, 80)), min_size=1, max_size=6))
def test_any_readings_give_labels_within_the_drive(spells):
    motions = [motion for motion, ticks in spells for _ in range(ticks)]
    for label in Survey(motions).manoeuvres():
        assert 0 <= label.onset < len(motions) and 0 < label.confidence <= 1
    assert all(each["label"] in CLASSES for each in move_rows(enumerate(motions)))


def clips_of(script, noticed=()):
    """Every feature of a tick is its index."""
    rows = (np.full(len(FEATURES), index, np.float32) for index in range(1, script.seconds * 25))
    ticks = (Tick(int(row[0]), row, vehicle=script.vehicle(row[0] / 25)) for row in rows)
    clips = Labeller().clips(ticks, [25 * t for t in noticed])
    return [(CLASSES[each.label], each.features[-1, 0] / 25, each.confidence) for each in clips]


def test_a_drive_gives_the_six_seconds_before_each_onset_and_few_straight_clips():
    clips = clips_of(Script(300, (Event("lane_change", 100, 5, LEFT),)))
    assert [each for each in clips if each[0] != "straight"] == [
        ("left_lane_change", pytest.approx(100.5, abs=0.2), 0.7)
    ]
    assert len(clips) == 1 + 4 + 3


def test_a_false_notice_is_kept_as_a_straight_clip_and_a_true_one_is_not():
    script = Script(250, (Event("lane_change", 100, 5, LEFT),))
    assert set(clips_of(script, noticed=[97, 205])) - set(clips_of(script)) == {
        ("straight", 205, 0.5)
    }


@pytest.mark.parametrize(
    ("log", "options", "expected"),
    [
        ("alfa_giulia.log.gz", "--vehicle giulia --dbc fca_giorgio.dbc", [82, 98]),
        (
            "alfa_giulia.log.gz",
            "--dbc fca_giorgio.dbc --speed ABS_6.VEHICLE_SPEED --speed-unit m/s --steering "
            "EPS_1.STEERING_ANGLE",
            [82, 98],
        ),
        ("toyota_rav4.log.gz", "--vehicle toyota --dbc toyota_2024.dbc", []),
        ("subaru.log.gz", "--dbc subaru.dbc --speed ID_D1.SPEED --yaw-rate GYRO_YAW", []),
    ],
)
def test_real_logs_have_their_known_turns_and_no_others(data, monkeypatch, log, options, expected):
    monkeypatch.chdir(data / "can")
    found = json.loads(agent("label", log, *options.split(), "--json").stdout)
    assert [(each["label"], each["t"]) for each in found] == [
        ("left_turn", pytest.approx(t, abs=1)) for t in expected
    ]


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_a_real_motorway_drive_has_its_lane_changes_before_the_line(data, options):
    path = data / "drives/uah/d1-normal-motorway.csv.gz"
    with gzip.open(path, "rt") as drive, path.with_name("manoeuvres.csv").open() as labels:
        start_s = float(next(csv.DictReader(drive))["t"])
        known = [row for row in csv.DictReader(labels) if row["drive"] == "d1-normal-motorway"]
    found = json.loads(agent("label", path, *options, "--json").stdout)
    seen = sum(
        any(
            each["label"] == row["manoeuvre"]
            and 0.5 <= float(row["crossing_s"]) - start_s - each["t"] <= 5
            for each in found
        )
        for row in known
    )
    assert seen >= 0.8 * max(len(known), len(found))
