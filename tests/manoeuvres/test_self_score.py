import re
from contextlib import closing

import numpy as np
import pytest

from driver_models.bundle import STARTER, Bundle
from driver_models.features.extractor import Look
from driver_models.features.names import CLASSES, FEATURES
from driver_models.features.neutral import Calibration
from driver_models.notices import Prediction
from driver_models.road_score import Manoeuvre, RoadScore, score_road
from fleet_link.messages import SelfScore as SelfScoreMessage
from vehicle_agent.advisor import Advisor
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.config import Config
from vehicle_agent.live.status import Status
from vehicle_agent.report.page import Report
from vehicle_agent.report.subject import Subject
from vehicle_agent.self_score import SelfScore
from vehicle_agent.synthetic.script import LEFT, RIGHT, Event, Script
from vehicle_agent.tick import Tick


class Scripted:
    """A predictor that reads the time from the window."""

    threshold, bundle = 0.9, Bundle.load(STARTER)

    def __init__(self, predicted):
        self.predicted = predicted

    def __call__(self, window):
        return np.eye(5)[CLASSES.index(self.predicted.get(window[-1, 0], "straight"))]


def outcomes(predictor):
    script = Script(120, (Event("lane_change", 30, 5, LEFT), Event("lane_change", 70, 5, RIGHT)))
    advisor = Advisor(predictor)
    for index in range(1, 3001):
        row, vehicle = np.full(len(FEATURES), index / 25, np.float32), script.vehicle(index / 25)
        tick = Tick(index, row, True, 0, Look(0, 0), Calibration(learned_s=60), vehicle)
        yield advisor.step(tick)


def self_score(predictor):
    score = SelfScore()
    for outcome in outcomes(predictor):
        score.add(outcome)
    return score.finish()


def test_a_unit_counts_what_it_foresaw_and_its_false_notices():
    predicted = dict.fromkeys((27, 28, 29, 50, 51, 58, 68, 69), "left_lane_change")
    score = self_score(Scripted(predicted))
    assert (score.manoeuvres, score.foreseen, score.false_notices) == (2, 1, 2)
    assert (score.lead_s, score.seconds) == (pytest.approx(2.5, abs=0.2), pytest.approx(114, abs=1))


def test_a_unit_with_no_model_scores_nothing():
    assert self_score(None) == RoadScore()


def test_a_late_notice_or_one_of_the_wrong_kind_is_neither_foresight_nor_false():
    predictions = [
        Prediction(7, "left_turn"),
        Prediction(31, "left_turn"),
        Prediction(47, "right_lane_change"),
        Prediction(48, "right_lane_change"),
        Prediction(80, "right_turn"),
        Prediction(83, "right_turn"),
    ]
    manoeuvres = [
        Manoeuvre("left_turn", 10, 14),
        Manoeuvre("left_turn", 30, 34),
        Manoeuvre("right_turn", 50, 54),
    ]
    assert score_road(predictions, manoeuvres, 100) == RoadScore(
        seconds=100, manoeuvres=3, foreseen=1, lead_s=3, false_notices=1
    )


def test_the_live_page_shows_the_score_at_once_and_the_fleet_gets_it_each_minute(tmp_path):
    agent = Agent(Config(state_dir=tmp_path, cabin={"source": "synthetic:"}), "default")
    driven = list(outcomes(Scripted(dict.fromkeys((27, 28), "left_lane_change"))))
    agent.self_score.add(driven[: 59 * 25])
    assert Status(agent).state()["self_score"]["foreseen"] == 1
    assert agent.self_score.published == RoadScore()
    agent.self_score.add(driven[59 * 25 :])
    assert SelfScoreMessage(**agent.self_score.published.model_dump()).manoeuvres == 2


def test_the_report_has_the_score(tmp_path):
    with closing(Report(Subject("drive"), tmp_path)) as report:
        for outcome in outcomes(Scripted(dict.fromkeys((27, 28), "left_lane_change"))):
            report.add(outcome, lambda: None)
        report.write(tmp_path / "report.html")
    said = r"1 of 2 manoeuvres foreseen, 2\.[4-6] s ahead; 0 false notices an hour"
    assert re.search(said, (tmp_path / "report.html").read_text())
