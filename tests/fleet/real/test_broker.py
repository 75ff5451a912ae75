"""Light vehicles and a real aggregator, around Mosquitto with the configuration that ships."""

import random
import shutil
from contextlib import ExitStack, closing

import pytest

from cloud_aggregator.fleet.enrolment import enroll
from cloud_aggregator.fleet.revocation import revoke
from cloud_aggregator.fleet.roster import active_vehicles
from driver_models.federated.fedpmr import bundle_of, initial_weights
from driver_models.federated.plan import Plan
from driver_models.intention.architecture import PRESETS
from driver_models.weights import decode_weights
from fleet_link import connection, topics
from fleet_link.connection import CONNECTED, Connection
from fleet_link.settings import read_link
from fleet_link.topics import Packet
from tests.support.fleet import nudge
from tests.support.programs import aggregator, eventually


def test_a_model_of_several_chunks_crosses_a_link_that_drops_repeats_and_reorders(fleet):
    plan = Plan(architecture=PRESETS["paper"], training_data=())
    bundle_of(plan, initial_weights(plan.architecture)).save(fleet.folder / "large")
    for name in "abc":
        fleet.add_light(name, nudge(0.01))
    fleet.serve("--model", fleet.folder / "large")
    chance = random.Random(0)

    def rough(packets):
        # What is retained is spared, as it would be sent again only after a minute.
        kept = [
            each
            for each in packets
            for _ in range(1 if each.is_retained else chance.choice([0, 1, 2]))
        ]
        return chance.sample(kept, len(kept))

    fleet.drive_until(lambda: fleet.store.current().round >= 3, rough, speed=200)
    first, third = (decode_weights(fleet.store.weights(version)) for version in (1, 3))
    assert third["head.bias"] - first["head.bias"] == pytest.approx([0.02] * 5, abs=1e-6)


def test_a_vehicle_can_neither_read_nor_write_anothers_topics_and_a_revoked_one_is_shut_out(fleet):
    with ExitStack() as opened:

        def connect(folder, *subscriptions):
            link = Connection(read_link(folder / "link.toml"), subscriptions)
            return opened.enter_context(closing(link))

        for name in "ab":
            enroll(fleet.db, name, fleet.folder / name)
        server, a, b = links = [
            connect(folder, "foreglance/#")
            for folder in (fleet.state, fleet.folder / "a", fleet.folder / "b")
        ]
        assert [link.receive(20) for link in links] == [[CONNECTED]] * 3
        up = Packet(topics.up("b", "heartbeat"), b"1")
        down = Packet(topics.down("b", "receipt"), b"2")
        own_up, own_down = (
            Packet(topics.up("a", "alert"), b"3"),
            Packet(topics.down("a", "x"), b"4"),
        )
        a.send(Packet(topic, b"forged") for topic in (up.topic, down.topic, topics.announcement()))
        a.send([own_up])  # the broker keeps the order, so whatever it let through would come first
        assert server.receive(20) == [own_up]
        b.send([up])
        assert server.receive(20) == [up]
        server.send([down, own_down])
        assert (a.receive(20), b.receive(20)) == ([own_down], [down])

        aggregator("revoke", "b", "--state", fleet.state)
        fleet.kill("broker")
        fleet.start_broker()
        assert a.receive(30) == [CONNECTED]
        heard = []
        eventually(lambda: heard.extend(b.receive(0)) or "revoked" in b.problem)
        assert heard == []


def test_a_backup_restored_after_the_disk_is_lost_goes_on_without_a_revoked_vehicle(fleet):
    for name in "abc":
        fleet.add_light(name, nudge(0.01))
    state, backup = ("--state", fleet.state), fleet.folder / "fleet.zip"
    fleet.serve("--quorum=2")
    aggregator("backup", backup, *state)
    fleet.drive_until(lambda: fleet.store.current().round >= 3)
    fleet.kill("aggregator")
    revoke(fleet.db, "c")
    fleet.serve("--quorum=2")
    fleet.drive_until(lambda: fleet.store.current().round >= 6)
    fleet.kill("aggregator")
    fleet.db.close()
    shutil.rmtree(fleet.state)

    assert "vehicles will get version 1" in aggregator("restore", backup, *state).stdout
    fleet.serve("--quorum=2")
    fleet.drive_until(lambda: fleet.store.current().approved.version > 1)
    assert active_vehicles(fleet.db) == ["a", "b"]
    fleet.kill("broker")
    fleet.start_broker()
    fleet.drive_until(lambda: "revoked" in fleet.lights["c"][1].problem)


def test_two_units_with_one_name_both_say_so(fleet, monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_WAIT_S", 0.05)
    enroll(fleet.db, "van", fleet.folder / "van")
    link = read_link(fleet.folder / "van/link.toml")
    with closing(Connection(link, ["#"])) as one, closing(Connection(link, ["#"])) as other:

        def both_say_so():
            one.receive(0), other.receive(0)
            return all("using this name" in each.problem for each in (one, other))

        eventually(both_say_so, 60)
