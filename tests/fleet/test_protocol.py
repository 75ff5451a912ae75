import json
import random
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.coordinator import Coordinator
from cloud_aggregator.fleet.enrolment import init_fleet
from cloud_aggregator.fleet.interventions import propose, roll_back
from cloud_aggregator.fleet.revocation import revoke
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.schema import updates
from cloud_aggregator.fleet.service import Choice
from driver_models.bundle import STARTER, Bundle
from driver_models.intention.architecture import PRESETS
from driver_models.weights import decode_weights, encode_weights
from fleet_link import chunks, topics
from fleet_link.messages import Update
from fleet_link.settings import LinkSettings
from fleet_link.signing import sign
from fleet_link.topics import Packet
from foreglance.errors import InputError
from tests.support.fleet import EVERYONE, NUDGES, InProcessFleet, counts, nudge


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


def altered(change):
    return lambda content: encode_weights(change(decode_weights(content)))


@pytest.mark.parametrize(
    ("train", "reason"),
    [
        (nudge(np.nan), "weights that are not finite"),
        (nudge(100), "a step longer than the model itself"),
        (
            altered(lambda weights: weights | {"head.bias": np.zeros(4, np.float32)}),
            "weights of the wrong shape",
        ),
        (lambda content: content * 2, "weights larger than the model"),
        (lambda content: b"not weights", "unreadable weights"),
    ],
)
def test_a_bad_update_is_refused_and_the_round_goes_on(fleet, train, reason):
    fleet.vehicles["c"].train = train
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx(0.009, abs=1e-6)
    assert fleet.status()["refusals"] == [{"vehicle": "c", "reason": reason, "count": 1}]


def test_one_vehicle_cannot_buy_the_model_with_a_long_step_or_a_large_claim(fleet):
    fleet.vehicles["c"].train, fleet.vehicles["c"].samples = nudge(-0.08), 2000
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx((0.009 + 0.012 - 0.012) / 3, abs=1e-6)


def test_a_fleet_from_scratch_approves_nothing_until_a_model_is_good_and_is_free_to_use(tmp_path):
    fleet = InProcessFleet(tmp_path, EVERYONE, NUDGES, from_scratch=True)
    for scores, round_number, approved in ((counts(2, 8), 2, False), (counts(8, 2), 4, True)):
        for vehicle in fleet.vehicles.values():
            vehicle.scores = scores, None
        fleet.until_round(round_number)
        assert bool(fleet.store.current().approved) == approved
    assert all(each["commercial_use"] for each in fleet.store.current().plan["training_data"])


def test_a_vehicle_takes_an_older_model_only_by_a_signed_rollback(fleet):
    fleet.step()
    first, car = fleet.retained[topics.announcement()], fleet.vehicles["a"]
    fleet.until_round(3)
    current, key = car.client.announcement, Authority(fleet.db).signing_key
    older = current.model_copy(update={"serial": 99, "candidate": current.approved})
    newer = current.model_copy(update={"serial": 99})
    tampered = json.loads(sign(newer, key))
    tampered["notice"] = tampered["notice"].replace('"serial":99', '"serial":98')
    forgeries = (
        first.payload,
        sign(older, key),
        newer.encode(),
        sign(newer, Ed25519PrivateKey.generate()),
        json.dumps(tampered).encode(),
    )
    car.restart()
    car.step(
        [Packet(topics.announcement("intention"), payload) for payload in forgeries], fleet.now
    )
    assert (len(car.refusals), car.client.announcement) == (5, current)

    assert roll_back(fleet.store, None, fleet.now) == 1
    fleet.step()
    assert (car.client.announcement.epoch, car.client.announcement.approved.version) == (1, 1)
    with pytest.raises(InputError, match="no approved version 2"):
        roll_back(fleet.store, 2, fleet.now)


def test_an_altered_chunk_is_never_used(fleet):
    def corrupt(packets):
        return [
            Packet(each.topic, each.payload[:-1] + b"\x55") if each.kind == "chunk" else each
            for each in packets
        ]

    for _ in range(10):
        fleet.step(network=corrupt)
    assert all(vehicle.client.missing for vehicle in fleet.vehicles.values())
    fleet.until_round(2)


def test_a_revoked_vehicles_update_is_dropped(fleet):
    for _ in range(4):
        fleet.step(online="c")
    revoke(fleet.db, "c")
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx(0.009, abs=1e-6)


def test_garbage_stops_neither_end(fleet):
    kinds = st.sampled_from(["update", "chunk", "want", "receipt", "heartbeat", "alert", "other"])

    @given(kinds, st.binary(max_size=60) | st.sampled_from([b"{}", b"[" * 9999, b"\1" * 50]))
    def deliver(kind, payload):
        fleet.coordinator.step(
            [Packet(topics.up(name, kind), payload) for name in ("a", "stranger")], 0
        )
        fleet.vehicles["a"].step(
            [
                Packet(topics.down("a", kind), payload),
                Packet(topics.announcement("intention"), payload),
            ],
            0,
        )

    deliver()
    fleet.restart()
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx(0.011, abs=1e-6)


def test_neither_end_runs_without_tls_off_loopback(tmp_path):
    with pytest.raises(InputError, match="needs TLS"):
        init_fleet(tmp_path, "broker.example", 1883, tls=False)
    with pytest.raises(ValueError, match="needs TLS"):
        LinkSettings(name="car", host="broker.example", port=1883, fleet_key="0" * 64)


def test_a_fleet_keeps_its_method_until_told_another(tmp_path):
    fleet = InProcessFleet(tmp_path, Rules(1, 1), {"a": 0})
    for method, mixing_rate in ((None, 1), ("fedavg", 0), (None, 0), ("fedpmr", 1)):
        fleet.choice = Choice(method=method)
        fleet.restart()
        assert fleet.store.current().plan["mixing_rate"] == mixing_rate


def shifted_starter(amount, **changes):
    starter = Bundle.load(STARTER)
    manifest = starter.manifest.model_copy(update=changes)
    return Bundle.seal(manifest, nudge(amount)(starter.weights), starter.graph)


@pytest.mark.parametrize(
    ("scores", "verdict", "serving", "next_candidate"),
    [(counts(9, 1), "approved", 0.05, 0.061), (counts(2, 8), "F1 too low", 0, 0.011)],
)
def test_a_proposed_model_must_pass_the_gate_and_nothing_is_built_on_a_bad_one(
    fleet, scores, verdict, serving, next_candidate
):
    fleet.until_round(2)
    for amount in (0.07, 0.05):  # the engineer thinks again
        propose(fleet.store, shifted_starter(amount), fleet.now)
    for vehicle in fleet.vehicles.values():
        vehicle.scores = scores, counts(8, 2)
    fleet.until_round(5)
    notice = fleet.store.current()
    assert fleet.verdicts()[1:] == ["superseded", "superseded", verdict, "open"]
    assert fleet.moved(notice.approved.version) == pytest.approx(serving, abs=1e-5)
    assert fleet.moved(notice.candidate.version) == pytest.approx(next_candidate, abs=1e-5)
    fleet.until_round(6)


def test_a_proposal_cannot_bring_in_other_terms_or_another_network(tmp_path):
    fleet = InProcessFleet(tmp_path, EVERYONE, NUDGES, from_scratch=True)
    with pytest.raises(InputError, match="trained on Brain4Cars"):
        propose(fleet.store, shifted_starter(0), 0)
    with pytest.raises(InputError, match="another kind of network"):
        propose(fleet.store, shifted_starter(0, architecture=PRESETS["paper"]), 0)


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
