import json
import shutil
import time

import numpy as np
import psutil
import pytest
import torch

from cloud_aggregator.fleet.rounds import Rules
from driver_models.bundle import STARTER, Bundle
from driver_models.datasets import clip_store
from driver_models.datasets.clip_store import ClipStore
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.features.names import FEATURES
from driver_models.federated.fedpmr import initial_weights, local_round, mix, mmd
from driver_models.federated.local import LocalRound, Personal
from driver_models.federated.plan import Plan
from driver_models.intention.training import Examples
from driver_models.weights import decode_weights, encode_weights
from tests.support.fleet import InProcessFleet
from tests.support.programs import agent, eventually
from tests.support.unit import Unit
from vehicle_agent.link.session import view_of
from vehicle_agent.live.config import LearningConfig
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.profile import DriverProfile, profile_of
from vehicle_agent.training.job import Job, run_job
from vehicle_agent.training.process import TrainingFailed, TrainingProcess
from vehicle_agent.training.schedule import Schedule

PLAN = Plan.continuing(Bundle.load(STARTER).manifest)


def test_the_store_is_bounded_and_passes_over_a_damaged_clip(tmp_path, monkeypatch):
    monkeypatch.setattr(clip_store, "MOST_PER_MANOEUVRE", 3)
    store = ClipStore(tmp_path)
    for number in range(6):
        store.add(1, np.full((150, len(FEATURES)), number, np.float32))
    store.paths()[0].write_bytes(b"cut")
    assert [clip.features[0, 0] for clip in store.read()] == [4, 5]


def test_mixing_and_mmd_follow_the_papers_equations():
    own = initial_weights(PLAN.architecture)
    shared = {name: each + 1 for name, each in own.items()}
    mixed = mix(shared, own, {"head": 0.5}, own_share=0.2)
    assert mixed["head.bias"] - own["head.bias"] == pytest.approx([0.5 * 0.8] * 5)
    assert mixed["input_gain"][0] - own["input_gain"][0] == pytest.approx(0.8)
    apart = mmd(torch.zeros(1, 6, 2), torch.full((1, 6, 2), 3.0))
    assert float(apart) == pytest.approx(
        sum(2 - 2 * np.exp(-18 / (2 * a)) for a in (10, 15, 20, 50))
    )


def test_a_driver_with_few_clips_still_trains_and_turns_away_from_a_bad_global_model():
    examples = Examples.of(synthetic_clips("a", Habits(40, 2), 28, 0))  # under one batch
    good = decode_weights(Bundle.load(STARTER).weights)
    bad = good | {"head.weight": -good["head.weight"]}
    personal = local_round(LocalRound(PLAN, examples, 4, "a"), bad, Personal(good))
    trusting = local_round(LocalRound(PLAN, examples, 4, "a"), good, Personal(good))
    assert personal.coefficients["head"] < 0.5 < trusting.coefficients["head"]
    assert not np.array_equal(personal.weights["head.bias"], good["head.bias"])


def filled(profile, habits):
    for clip in synthetic_clips("driver", habits, 80, 0):
        profile.samples.add(clip.label, clip.features)
    return profile


def job(**choices):
    return Job(
        plan=PLAN.document(), policy=Policy(configured=STARTER), vehicle="a", round=1, **choices
    )


def test_a_worse_model_does_not_go_live_even_if_the_fleet_approved_it(tmp_path):
    profile = filled(DriverProfile(tmp_path), Habits(45, 2))
    good = decode_weights(Bundle.load(STARTER).weights)
    bad = profile.put(encode_weights(good | {"head.weight": -good["head.weight"]}))
    run_job(profile, job(approved=bad))
    assert (profile.read().live, profile.read().approved) == (None, bad)


def test_a_paused_round_keeps_its_budget_and_a_running_one_is_ended_by_it(tmp_path):
    profile = DriverProfile(tmp_path)
    training = job(shared=profile.put(Bundle.load(STARTER).weights))
    process = TrainingProcess(profile, training, budget_s=0.2)
    try:
        assert not any(process.finished(pause=True) for _ in range(20_000))
        with pytest.raises(TrainingFailed, match="budget"):
            eventually(lambda: process.finished(pause=False))
    finally:
        process.end()


def test_a_round_that_a_busy_unit_starves_keeps_its_budget(tmp_path, monkeypatch):
    process, monotonic = (
        TrainingProcess(DriverProfile(tmp_path), job(), budget_s=60),
        time.monotonic,
    )
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 300)
    try:
        assert eventually(lambda: process.finished(pause=False), 200)
    finally:
        process.end()


def test_the_trainer_takes_one_core_whatever_the_agent_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    process = TrainingProcess(DriverProfile(tmp_path), job(), budget_s=60)
    try:
        assert psutil.Process(process._process.pid).environ()["OMP_NUM_THREADS"] == "1"
    finally:
        process.end()


def test_with_no_network_a_unit_personalises_and_can_be_rolled_back_and_erased(
    short_drive, tmp_path
):
    profile = filled(profile_of(tmp_path / "state", "default"), Habits(12, 2))
    shutil.copy(short_drive / "cabin.mp4", tmp_path)
    unit = Unit(tmp_path, cabin={"source": "cabin.mp4"}).start()
    try:
        eventually(lambda: unit.prediction()["model"] == profile.read().live, 300)
        agent("models", "rollback", "--config", unit.config)
        eventually(lambda: unit.prediction()["model"] == Bundle.load(STARTER).id)
    finally:
        unit.stop()
    again = [
        json.loads(line)["probabilities"]
        for line in agent("replay", unit.drives()[0]).stdout.splitlines()
    ]
    assert again == [each["probabilities"] for each in unit.recorded("predictions")]
    assert "Erased 80 clips, 1 drives" in agent("erase", "--config", unit.config).stdout
    assert not list((tmp_path / "state").rglob("*.*"))


@pytest.mark.parametrize(("fallback", "trains"), [(STARTER, True), (None, False)])
def test_a_unit_cut_off_in_mid_download_trains_alone_but_never_from_a_barred_starter(
    tmp_path, fallback, trains
):
    fleet = InProcessFleet(tmp_path / "fleet", Rules(1, 1), {"a": 0})
    fleet.step()
    client, profile = fleet.vehicles["a"].client, filled(DriverProfile(tmp_path), Habits(30, 2))
    assert client.missing
    schedule = Schedule(profile, LearningConfig(), now=0)
    view, policy = view_of(client, "key"), Policy(configured=fallback, in_fleet=True)
    assert schedule.next_job(profile.read(), view, policy, now=599) is None
    assert bool(schedule.next_job(profile.read(), view, policy, now=601)) == trains
