import gzip
import json

import numpy as np
import pytest

from driver_models.bundle import STARTER, Bundle, Manifest
from driver_models.datasets.dreyeve import read_dreyeve
from driver_models.datasets.fidgets import fidget_clips
from driver_models.datasets.streams import Stream
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.features.names import CLASSES, FEATURES, columns, group_columns
from driver_models.features.scales import scaled_angle, scaled_speed
from driver_models.intention.architecture import PRESETS
from driver_models.intention.packaging import to_bundle
from driver_models.intention.predictor import Predictor
from driver_models.intention.recipe import Recipe
from driver_models.intention.streams import StreamWindows
from driver_models.intention.training import train
from driver_models.road_score import Manoeuvre
from foreglance.errors import InputError
from tests.support.programs import aggregator

CLIPS = synthetic_clips("a", Habits(40, 2), 7, 0)


def stream(speeds_kmh, gazes_deg, manoeuvres=()):
    features = np.zeros((len(speeds_kmh), len(FEATURES)), np.float32)
    features[:, group_columns("gaze", "speed")] = [
        (scaled_angle(gaze), 0, 1, scaled_speed(speed), 1)
        for speed, gaze in zip(speeds_kmh, gazes_deg, strict=True)
    ]
    return Stream("synthetic", features, list(manoeuvres))


def looks_before_turning():
    t = np.arange(1, 1501) / 25
    looking = 40 * ((t % 20 > 12) & (t % 20 <= 15))
    turns = [Manoeuvre("left_turn", start, start + 3) for start in (15, 35, 55)]
    return stream(np.full(len(t), 30), looking, turns)


def test_gaze_moves_only_a_model_that_has_seen_some():
    window = looks_before_turning().features[200:350]
    other = window.copy()
    other[:, columns("gaze_x")] = 0
    for streams, moves in (([], False), ([looks_before_turning()], True)):
        network = train(CLIPS, PRESETS["fast"], Recipe(epochs=2), 0, streams)
        predictor = Predictor(
            to_bundle(network, Manifest(architecture=PRESETS["fast"], training_data=()))
        )
        assert (not np.array_equal(predictor(window), predictor(other))) == moves


def test_a_drawn_window_has_the_label_of_what_follows_it_mirrored_or_not():
    batch = StreamWindows([looks_before_turning()]).draw(200, np.random.default_rng(0))
    counted = batch.counted[:, -1] & (batch.features[:, -1, FEATURES.index("gaze_known")] > 0)
    sides = np.round(batch.features[counted, -1, FEATURES.index("gaze_x")]).clip(-1, 1)
    names = np.take(CLASSES, batch.labels[counted])
    assert set(zip(names, sides, strict=True)) == {
        ("straight", 0),
        ("left_turn", 1),
        ("right_turn", -1),
    }


def test_the_starter_reads_a_look_into_a_corner_as_a_turn_only_when_the_car_slows():
    predictor, t = Predictor(Bundle.load(STARTER)), np.arange(150) / 25
    answers = [
        CLASSES[predictor(stream(speeds, 15 * (t > 4)).features).argmax()]
        for speeds in (np.interp(t, [0, 6], [50, 20]), np.full(150, 50))
    ]
    assert answers == ["left_turn", "straight"]


def test_the_starter_takes_no_nod_yawn_or_look_at_the_lap_for_a_manoeuvre():
    fidgets = fidget_clips(CLIPS, 24, np.random.default_rng(99))
    assert Predictor(Bundle.load(STARTER)).tally(fidgets).scores().straight_alarmed == 0


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_starter_expects_no_turn_into_a_junction_that_it_passes_at_speed(side):
    looks = CLIPS[CLASSES.index(f"{side}_turn") + 2]
    passing = looks.features.copy()
    passing[:, columns("speed")] = scaled_speed(100)
    predictor = Predictor(Bundle.load(STARTER))
    assert {each.kind for each in predictor.predictions(looks.features)} == {f"{side}_turn"}
    assert f"{side}_turn" not in {each.kind for each in predictor.predictions(passing)}


def test_the_starter_names_the_manoeuvres_of_a_synthetic_driver_with_plain_habits():
    confusion = Predictor(Bundle.load(STARTER)).tally(CLIPS).confusion
    assert confusion.diagonal().tolist() == [3, 1, 1, 1, 1]


@pytest.fixture
def tables(tmp_path):
    rows = ["road,960,500,480"] * 200 + ["road,700,500,350", "saccade,,,", "saccade,,,220"]
    rows += ["left_mirror,1,800,90", "outside_road_camera,1920,500,900"]
    rows += ["blink_or_lost,,,0", "blink_or_lost,,,", "blink_or_lost,,,9000"] * 15
    text = "".join(f"{k / 25},70,{row}\n" for k, row in enumerate(rows))
    header = "t,speed_kmh,gaze_zone,gaze_x_px,gaze_y_px,eye_x_px\n"
    (tmp_path / "07.csv.gz").write_bytes(gzip.compress((header + text).encode()))
    (tmp_path / "manoeuvres.csv").write_text("drive,manoeuvre,start_s,end_s\n7,left_turn,8,9\n")
    return tmp_path


def test_dreyeves_gaze_is_positive_to_the_left_and_unknown_when_lost(tables):
    (drive,) = read_dreyeve(tables)
    gaze = drive.features[:, group_columns("gaze")]
    from_the_eye = 5 + 1.5 * 10  # the head was turned 5°, and the eye now turns 10° in it
    degrees = 0, 10, 10, from_the_eye, 45, -55, -55, -55, -55
    assert gaze[199:208, 0] == pytest.approx(list(map(scaled_angle, degrees)))
    assert not gaze[220:].any() and not drive.features[:, group_columns("face")].any()
    assert drive.manoeuvres == [Manoeuvre("left_turn", 8, 9)]


def test_evaluate_scores_drives_and_names_a_cut_one(tables):
    (row,) = json.loads(aggregator("evaluate", tables, "--json").stdout)
    assert (row["manoeuvres"], row["hours"]) == (1, pytest.approx(10 / 3600))
    (tables / "07.csv.gz").write_bytes((tables / "07.csv.gz").read_bytes()[:200])
    with pytest.raises(InputError, match=r"07\.csv\.gz"):
        read_dreyeve(tables)
