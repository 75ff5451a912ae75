import json
import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cloud_aggregator import workers
from cloud_aggregator.cli import app as aggregator
from cloud_aggregator.fleet.first_round import begin
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.store import TaskStore
from driver_models.activity.architecture import CUT_SHAPE, ActivityArchitecture
from driver_models.activity.bundle import ActivityBundle
from driver_models.activity.network import ActivityNetwork
from driver_models.activity.training import transfer_loss
from driver_models.activity.upload import Upload
from driver_models.tasks.activity.task import TASK
from driver_models.weights import decode_weights
from fleet_link.client import FleetClient
from fleet_link.topics import Packet, announcement
from tests.support.fleet import InProcessFleet, RealFleet
from tests.support.programs import agent, eventually, printed_by
from vehicle_agent.serving.profile import profile_of


def upload(count=50, shape=CUT_SHAPE):
    random = np.random.default_rng(0)
    return Upload(
        random.uniform(0, 6, (count, *shape)),
        random.normal(size=(count, 32)),
        np.arange(count) % 32,
    )


def test_the_networks_have_their_depths():
    def depth(network):
        return 2 + sum(
            getattr(each, "kernel_size", 0) == (3, 3) and each.in_channels > 3
            for each in network.modules()
        )

    small, large = (
        ActivityNetwork(ActivityArchitecture(classes=("a", "b"), depth=d, server=True))
        for d in (8, 56)
    )
    assert list(map(depth, (small.extractor, small.server, large.extractor))) == [8, 56, 56]


def test_the_loss_is_cross_entropy_plus_nine_times_kl_at_temperature_three():
    even, taught = torch.zeros(1, 2), torch.tensor([[3 * np.log(3), 0]])
    divergence = 0.75 * np.log(1.5) + 0.25 * np.log(0.5)
    assert float(transfer_loss(even, torch.tensor([0]), taught, 3)) == pytest.approx(
        np.log(2) + 9 * divergence
    )


def test_a_teacher_that_knows_less_is_not_heard():
    even, taught = torch.zeros(1, 2), torch.tensor([[3.0, 0]])
    assert float(transfer_loss(even, torch.tensor([1]), taught, 3)) == pytest.approx(np.log(2))


def test_an_upload_is_small_and_coarse_and_the_papers_cut_cannot_be_one():
    sent = upload()
    arrived = Upload.decode(sent.encode(), 50, 32)
    assert len(sent.encode()) < 50 * 320
    assert len(np.unique(arrived.features)) == 16
    assert np.abs(arrived.features - sent.features).max() < 0.21
    assert np.array_equal(arrived.labels, sent.labels)
    with pytest.raises(ValueError, match="deep cut"):
        upload(2, (60, 80, 16)).encode()


@given(st.integers(0, 600), st.binary(min_size=1, max_size=4))
def test_a_damaged_upload_is_refused_or_harmless(place, patch):
    content = upload(1).encode()
    try:
        arrived = Upload.decode(content[:place] + patch + content[place + len(patch) :], 1, 32)
    except ValueError:
        return
    assert np.isfinite(arrived.logits).all()
    assert arrived.labels.max() < 32


def test_one_tasks_notice_does_not_pass_for_anothers(tmp_path):
    fleet = InProcessFleet(tmp_path, Rules(1, 1), {"a": 0})
    fleet.step()
    car = fleet.vehicles["a"]
    client = FleetClient("a", car.fleet_key, sqlite3.connect(":memory:"), "activity")
    _, refusals = client.step(
        [Packet(announcement("activity"), fleet.retained[announcement()].payload)], 0
    )
    assert (refusals, client.announcement) == (["an announcement for another task"], None)


def test_every_method_and_partition_is_simulated(rendered, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 1)  # a worker would import torch again
    simulate = (
        "simulate",
        rendered / "images",
        "--rounds=1",
        "--epochs=1",
        "--images=40",
        "--clients=2",
    )
    options = "--json", "--out", tmp_path
    rows = json.loads(printed_by(aggregator, *simulate, "--partition=subject", *options))
    sent = {row["method"]: row["upload_b"] for row in rows}
    assert sent["local"] == sent["central"] == 0 < sent["fedgkt"] < 1000 < sent["fedavg"]
    assert sent["fedgkt-paper-cut"] == pytest.approx(16 * 80 * 60 * 4, abs=100)
    rows = json.loads(
        printed_by(
            aggregator, *simulate, "--method=local", "--partition=i.i.d.,class_skew", *options
        )
    )
    assert {(row["partition"], row["test"]) for row in rows} == {
        (partition, test)
        for partition in ("iid", "class-skew")
        for test in ("random split", "unseen subjects")
    }


def test_rounds_on_mosquitto_approve_a_server_network_survive_a_kill_and_send_no_picture(
    rendered, tmp_path, monkeypatch
):
    plan = TASK.plan_from(ActivityBundle.load(rendered / "model"))
    monkeypatch.setattr(TASK, "plan_from", lambda _: plan.model_copy(update={"epochs": 2}))
    with closing(RealFleet(tmp_path)) as fleet:
        store = TaskStore(fleet.db, "activity")
        begin(store, Rules(join_ratio=1, quorum=2), rendered / "model", None, time.time())
        options = (
            "--quorum=2",
            "--min-clips=20",
            "--activity",
            rendered / "model",
            "--average-extractors",
        )
        fleet.serve(*options)
        for number, name in enumerate("ab"):
            unit = fleet.add_unit(
                name, [], activity={"model": rendered / "model", "server_network": name == "a"}
            )
            for path in rendered.glob(f"images/*/{number}_*"):
                (unit.folder / "enrolment" / path.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, unit.folder / "enrolment" / path.parent.name)
            assert (
                "Added 150"
                in agent("import-images", unit.folder / "enrolment", "--config", unit.config).stdout
            )
            unit.start()
        sent = eventually(lambda: fleet.accepted("activity"), 200)[0].update.weights
        assert sent.size < 120 * 260 + len(ActivityBundle.load(rendered / "model").weights)
        fleet.kill("aggregator")
        fleet.serve(*options)
        approved = eventually(lambda: store.current().approved, 400)
        profiles = {
            name: profile_of(unit.folder / "state", "default", "activity")
            for name, unit in fleet.units.items()
        }
        eventually(
            lambda: all(each.read().approved and each.read().live for each in profiles.values()),
            200,
        )
        assert (
            not profiles["b"]
            .load(profiles["b"].model(profiles["b"].read().live))
            .manifest.architecture.server
        )
        first, later = (
            decode_weights(store.weights(v))["head.bias"] for v in (1, approved.version)
        )
        assert not np.array_equal(first, later)
        fleet.kill("aggregator")
        fleet.serve()  # without --activity, which must stop the uploads
        eventually(lambda: not any(map(store.current().invites, "ab")))
    state = "--state", fleet.state
    assert "approved" in [
        row["verdict"]
        for row in json.loads(printed_by(aggregator, "status", *state, "--json"))["activity_rounds"]
    ]
    printed_by(aggregator, "export", *state, "--task=activity", "--out", tmp_path / "exported")
    assert ActivityBundle.load(tmp_path / "exported").manifest.architecture.server
    printed_by(aggregator, "rollback", *state, "--task=activity", f"--to={approved.version}")
    assert (store.current().epoch, store.current().cutoff, fleet.store.current().epoch) == (1, 0, 0)
