"""What each end refuses of the other."""

import json

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.enrolment import init_fleet
from cloud_aggregator.fleet.interventions import roll_back
from cloud_aggregator.fleet.revocation import revoke
from driver_models.weights import decode_weights, encode_weights
from fleet_link import topics
from fleet_link.settings import LinkSettings
from fleet_link.signing import sign
from fleet_link.topics import Packet
from foreglance.errors import InputError
from tests.support.fleet import nudge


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
