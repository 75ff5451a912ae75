"""Both ends of the link, on damaged copies of every message, signed again where that is needed."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest

from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.enrolment import enroll
from cloud_aggregator.fleet.events.export import as_csv, as_json
from cloud_aggregator.fleet.events.listing import Filter, all_events
from cloud_aggregator.fleet.orders.erasures import erasure_table, order_erasure
from cloud_aggregator.fleet.orders.settings import order_settings, settings_table
from cloud_aggregator.fleet.rounds import Rules
from fleet_link import topics
from fleet_link.events import BatchReceipt
from fleet_link.messages import AlertReport
from fleet_link.orders import ErasureOrder, ErasureReport, SettingsOrder, Standing
from fleet_link.settings import read_link
from fleet_link.topics import Packet
from fleet_link.warning_settings import WarningSettings
from tests.support.events import MONDAY, batch, entry
from tests.support.fleet import InProcessFleet, heartbeat, nudge
from tests.support.fuzzing import (
    TRIES,
    assert_each_is_read_or_refused,
    chance,
    damaged_copies,
    damaged_text,
)
from vehicle_agent.events.journal import Journal
from vehicle_agent.events.outbox import Draft
from vehicle_agent.events.sender import EventSender
from vehicle_agent.link.orders import FleetOrders
from vehicle_agent.live.config import Config

NOTHING = ()  # may be raised: a bad message is counted or logged


@pytest.fixture
def fleet(tmp_path):
    rules = Rules(1, 2, collect_alerts=True, repeat_rounds=10**6)
    fleet = InProcessFleet(tmp_path / "fleet", rules, {"a": 0.01, "b": 0.01})
    yield fleet
    fleet.db.close()


def test_a_damaged_message_stops_neither_end_and_no_later_round(fleet):
    heard = [
        heartbeat("a", faults=("x",), certificate_expires=1, newest_sample={"intention": 5}),
        Packet(topics.up("a", "alert"), AlertReport(kind="k", level="warning").encode()),
    ]
    fleet.until_round(2, network=lambda packets: heard.extend(packets) or packets)
    kinds = list({each.topic: each for each in heard if "/b/" not in each.topic}.values())
    assert {each.kind for each in kinds} >= {"notice", "update", "chunk", "want", "receipt"}
    random = chance()

    def damaged():
        topic, payload = random.choice(kinds)
        current = b'"round":%d' % fleet.store.current().round
        return Packet(topic, damaged_text(payload.replace(b'"round":1', current), random))

    def deliver(packet):
        if "/up/" in packet.topic:
            fleet.waiting.append(packet)
        else:
            fleet.vehicles["a"].client.step([packet], fleet.now)
        fleet.step()

    assert_each_is_read_or_refused(deliver, (damaged() for _ in range(3 * TRIES)), NOTHING)
    fleet.vehicles["a"].restart()
    fleet.join("c", nudge(0.01))
    fleet.until_round(fleet.store.current().round + 2)
    assert np.isfinite(fleet.moved(fleet.store.current().candidate.version))


def test_damaged_events_and_answers_leave_tables_that_can_be_shown(fleet):
    order_settings(fleet.db, {"volume": 1}, [], MONDAY)
    order_erasure(fleet.db, "bo", ["a"], MONDAY)
    erasure = fleet.db.engine.connect().exec_driver_sql("SELECT id FROM erasures").scalar()
    warning = entry(1, driven_s=5).model_dump()
    warning["event"]["signals"] = {"start_s": -1, "step_s": 0.2, "speed_kmh": [1], "zone": ["x"]}
    answers = {
        "standing": Standing(serial=1, refused=round(1000 * MONDAY), reason="why"),
        "erased": ErasureReport(erasure=erasure, done=False, text="what"),
    }
    good = [Packet(topics.up("a", kind), each.encode()) for kind, each in answers.items()]
    good += [batch("a", warning, run=f"run-{number}") for number in range(3)]
    random = chance()

    def damaged():
        topic, payload = random.choice(good)
        return Packet(
            topic, damaged_text(payload.replace(b"run-", b"%x" % random.getrandbits(32)), random)
        )

    def deliver(packet):
        fleet.coordinator.step([packet], MONDAY)
        assert not fleet.coordinator.faults
        json.dumps([settings_table(fleet.db), erasure_table(fleet.db)], allow_nan=False)

    assert_each_is_read_or_refused(deliver, (damaged() for _ in range(3 * TRIES)), NOTHING)
    stored = list(all_events(fleet.db, Filter(), signals=True))
    assert len(json.loads("".join(as_json(stored)))) == len(stored) > 0
    assert "".join(as_csv(stored)).encode().count(b"\n") == len(stored) + 1


def test_a_damaged_order_leaves_a_unit_with_safe_settings(fleet, tmp_path):
    enroll(fleet.db, "van", tmp_path / "van")
    link, key = read_link(tmp_path / "van/link.toml"), Authority(fleet.db).signing_key
    agent = SimpleNamespace(config=Config(state_dir=tmp_path / "van", cabin={"source": "csi:0"}))
    changes = {"volume": 1, "microsleep_s": 1.5, "enabled": {"long_glance": False}}
    orders = {
        "settings": SettingsOrder(vehicle="van", serial=1, warnings=changes),
        "erase": ErasureOrder(vehicle="van", erasure="0" * 16, driver="ann"),
    }

    def deliver(order):
        kind, text = order[0], order[1].decode(errors="replace")
        signed = json.dumps({"notice": text, "signature": key.sign(text.encode()).hex()})
        FleetOrders(agent).step(link, [Packet(topics.down("van", kind), signed.encode())], 0)
        assert WarningSettings.model_validate(agent.settings.model_dump()).allows("eyes_closed")
        (tmp_path / "van/fleet/settings.json").unlink(missing_ok=True)

    copies = [(kind, c) for kind, each in orders.items() for c in damaged_copies(each.encode())]
    assert_each_is_read_or_refused(deliver, copies, NOTHING)


def test_a_damaged_receipt_leaves_an_outbox_that_can_be_sent_and_exported(tmp_path):
    journal = Journal(tmp_path)
    journal.outbox.save(journal.run, [Draft(1, 1.0, "ann", True, 5, finished=True)])

    def deliver(receipt):
        sender = EventSender(journal, "a")
        (asked,) = sender.step([], True, 0)
        answer = receipt.replace(b"REQUEST", json.loads(asked.payload)["request"].encode())
        sender.step([Packet(topics.down("a", "events-receipt"), answer)], True, 0.1)
        assert len(journal.outbox.of_driver("ann")) == 1

    good = BatchReceipt(request="REQUEST", time=time.time()).encode()
    assert_each_is_read_or_refused(deliver, damaged_copies(good, tries=TRIES // 2), NOTHING)
