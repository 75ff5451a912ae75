"""Rounds in one process, over a link that loses, repeats and reorders."""

import random
from dataclasses import replace

import pytest

from cloud_aggregator.fleet.coordinator import Coordinator
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.schema import updates
from fleet_link import chunks
from fleet_link.messages import Update
from tests.support.fleet import EVERYONE, NUDGES, InProcessFleet, nudge


def test_a_round_averages_by_sample_count(fleet):
    fleet.vehicles["a"].samples = 5
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx((5 * 0.009 + 20 * 0.012) / 25, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_lost_repeated_and_reordered_packets_and_restarts_change_nothing(
    tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2048)
    chance = random.Random(seed)
    calm, rough = (
        InProcessFleet(tmp_path / name, Rules(1, 3), NUDGES) for name in ("calm", "rough")
    )

    def network(packets):
        if chance.random() < 0.02:
            chance.choice([rough, *rough.vehicles.values()]).restart()
        delivered = [packet for packet in packets for _ in range(chance.choice([0, 1, 1, 2]))]
        return chance.sample(delivered, len(delivered))

    calm.until_round(3)
    rough.until_round(3, network=network)
    assert rough.store.weights(3) == calm.store.weights(3)


def test_vehicles_that_are_never_online_together_resume_on_each_trip(fleet, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2048)  # too many chunks for one short trip
    for name in "abc" * 6:
        fleet.vehicles[name].restart()
        for _ in range(3):
            fleet.step(online=[name] * (fleet.store.current().round == 1))
    assert fleet.moved(2) == pytest.approx(0.011, abs=1e-6)


def test_a_round_waits_for_the_absent_until_its_deadline_and_for_a_quorum_beyond_it(fleet):
    fleet.play(8, online="ab")
    fleet.now = 3550
    fleet.until_round(2, online="ab")
    assert 3600 < fleet.now < 3700
    fleet.waiting, fleet.now = [], 99_999
    for _ in range(20):
        fleet.step(online="c")
    assert fleet.store.current().round == 2
    fleet.join("late", nudge(0.015))
    fleet.until_round(3, online=["late"])


def test_the_join_ratio_invites_its_share_and_then_everyone_if_they_stay_away(tmp_path):
    fleet = InProcessFleet(tmp_path, Rules(0.4, 2, 100), {f"car{k}": 0.01 for k in range(10)})
    others = [name for name in fleet.vehicles if not fleet.store.current().invites(name)]
    assert len(others) == 6
    fleet.until_round(2, online=others)
    assert fleet.now > 100


def test_stale_and_repeated_updates_are_ignored(fleet):
    heard = []
    fleet.until_round(2, network=lambda packets: heard.extend(packets) or packets)
    fleet.coordinator.step([each for each in heard if "/up/" in each.topic] * 2, fleet.now)
    assert fleet.db.rows(updates.select()) == []


def test_an_update_that_is_withdrawn_while_offline_never_leaves(fleet):
    client, sent = fleet.vehicles["a"].client, []
    fleet.play(6, online="a", network=lambda packets: [p for p in packets if p.kind != "update"])
    client.withdraw()
    fleet.play(30, online="a", network=lambda packets: sent.extend(packets) or packets)
    assert not [each for each in sent if "/up/" in each.topic]


def test_an_update_that_a_pause_refused_is_wanted_again_when_the_round_goes_on(fleet):
    client, sent = fleet.vehicles["a"].client, []
    while not (offers := [each for each in sent if each.kind == "update"]):
        fleet.step(online="a", network=lambda packets: sent.extend(packets) or packets)
    update = Update.model_validate_json(offers[0].payload)
    for paused, awaited in ((True, False), (False, True)):
        fleet.coordinator = Coordinator(fleet.db, {"intention": replace(EVERYONE, paused=paused)})
        fleet.step(online="a")
        assert client.awaits(update) == awaited
