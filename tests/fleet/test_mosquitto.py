"""Real agents, a real aggregator and Mosquitto with the configuration that ships."""

import json
import random
import re
import shutil
import signal
import time
import urllib.request
from contextlib import ExitStack, closing

import numpy as np
import pytest

from cloud_aggregator.fleet.enrolment import enroll
from cloud_aggregator.fleet.revocation import revoke
from cloud_aggregator.fleet.roster import active_vehicles
from cloud_aggregator.fleet.status import fleet_status
from driver_models.bundle import Bundle
from driver_models.datasets.clip_store import split_held_out
from driver_models.datasets.finder import read_clips
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.federated.fedpmr import bundle_of, initial_weights
from driver_models.federated.methods import Federation, FedPMR, play_round
from driver_models.federated.plan import Plan
from driver_models.federated.rounds import Round
from driver_models.intention.architecture import PRESETS
from driver_models.intention.training import Examples
from driver_models.weights import decode_weights
from fleet_link import topics
from fleet_link.connection import CONNECTED, Connection
from fleet_link.settings import read_link
from fleet_link.topics import Packet
from tests.support.events import sign_in
from tests.support.fleet import RealFleet, nudge
from tests.support.programs import agent, aggregator, eventually
from vehicle_agent.serving.profile import profile_of


@pytest.fixture
def fleet(tmp_path):
    with closing(RealFleet(tmp_path)) as fleet:
        yield fleet


def profile(unit):
    return profile_of(unit.folder / "state", "default")


def train_for_real(car, examples):
    kept = {}

    def train(content):
        latest = car.client.announcement
        at, state = Round(latest.round, car.name), Federation(decode_weights(content), kept)
        trained = FedPMR().fit(Plan.model_validate(latest.plan), examples, state, at)
        kept[car.name], car.samples = trained.personal, trained.samples
        return trained.upload

    car.train = train


def test_eight_real_drivers_reach_the_weights_of_one_process_though_everything_is_killed(
    data, fleet
):
    """Two drive whole agents. The others train in this process, which loads torch only once."""
    clips, training = read_clips(data / "brain4cars").clips, {}
    for driver in sorted({clip.driver for clip in clips}):
        own = [clip for clip in clips if clip.driver == driver]
        if len(fleet.units) < 2:
            own = profile(fleet.add_unit(driver, own, page={"enabled": False})).samples.read()
        training[driver] = Examples.of(split_held_out(own)[0])
        if driver not in fleet.units:
            train_for_real(fleet.add_light(driver), training[driver])
    assert len(training) == 8
    options = "--quorum=8", "--method=fedpmr", "--repeat-rounds=1"
    fleet.serve(*options)
    victim, _ = (unit.start() for unit in fleet.units.values())

    before = len(fleet.drive_until(fleet.accepted))
    fleet.kill("aggregator")
    assert len(fleet.accepted()) >= before or fleet.store.current().round == 2
    fleet.serve(*options)
    fleet.drive_until(lambda: fleet.store.current().round >= 2)
    fleet.kill("broker")
    victim.stop(signal.SIGKILL)
    victim.start()
    fleet.start_broker()
    fleet.drive_until(lambda: fleet.store.current().round >= 3)
    fleet.close()

    plan = Plan.model_validate(fleet.store.current().plan)
    expected = Federation(decode_weights(fleet.store.weights(1)))
    for number in (1, 2):
        expected = play_round(FedPMR(), plan, expected, training, number)
    for name, tensor in decode_weights(fleet.store.weights(3)).items():
        np.testing.assert_allclose(tensor, expected.shared[name], atol=1e-5)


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


def test_a_personal_model_goes_live_without_a_gap_and_a_rollback_undoes_it(
    fleet, browser, tmp_path
):
    clips = synthetic_clips("subtle", Habits(12, 2), 100, seed=0)
    unit = fleet.add_unit("van-1", clips, days=30, cabin={"source": "synthetic:"})
    fleet.add_unit("parked", [])
    fleet.serve("--quorum=1", "--min-clips=10", "--deadline-hours=0", "--repeat-rounds=1")
    unit.start()
    eventually(
        lambda: (
            unit.prediction()["model"] == profile(unit).read().live
            and fleet.store.current().round > 2
        ),
        300,
    )
    assert (unit.folder / "state/fleet/certificate.pem").exists()  # renewed, as 30 days is soon

    page = browser.new_page()
    url, password = f"http://127.0.0.1:{fleet.page_port}", fleet.state / "admin-password"
    sign_in(page, f"{url}/rounds", password.read_text().strip())
    assert "already approved" in page.inner_text("#intention")
    eventually(lambda: page.goto(f"{url}/vehicles") and "version" in page.inner_text("#vehicles"))
    assert re.search(
        r"van-1\tonline.*\t(personal, from )?version \d", page.inner_text("#vehicles"), re.S
    )
    with urllib.request.urlopen(f"{url}/metrics") as metrics:
        assert b"foreglance_online 1.0" in metrics.read()

    fleet.kill("aggregator")
    personal = profile(unit).read().live
    unit.stop()
    assert len({each["model"] for each in unit.recorded("predictions")}) > 1
    assert [each["t"] for each in unit.recorded("predictions")] == list(
        range(1, len(unit.recorded("predictions")) + 1)
    )

    aggregator("rollback", "--to=1", "--state", fleet.state)
    aggregator("export", "--state", fleet.state, "--out", tmp_path / "exported")
    restored = Bundle.load(tmp_path / "exported")
    assert "non-commercial" in restored.terms
    unit.config.write_text(unit.config.read_text() + "[learning]\nenabled = false\n")
    fleet.serve("--quorum=2")
    unit.start()
    eventually(lambda: profile(unit).read().live == restored.id, 300)
    assert profile(unit).read().personal is None
    assert not profile(unit).model(personal).exists() or personal == restored.id


def test_a_vehicle_in_a_fleet_from_scratch_is_silent_even_before_its_first_notice(fleet):
    fleet.serve("--from-scratch")
    fleet.kill("aggregator")
    fleet.kill("broker")
    unit = fleet.add_unit("van-1", [], cabin={"source": "synthetic:"}).start()
    assert eventually(lambda: unit.prediction()["status"]) == "no_model"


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
        a.send(
            Packet(topic, b"forged")
            for topic in (up.topic, down.topic, topics.announcement("intention"))
        )
        b.send([up])
        server.send([down])
        time.sleep(1)
        assert [link.receive(0.1) for link in links] == [[up], [], [down]]

        aggregator("revoke", "b", "--state", fleet.state)
        fleet.kill("broker")
        fleet.start_broker()
        assert (a.receive(30), b.receive(3)) == ([CONNECTED], [])
        eventually(lambda: "revoked" in b.problem)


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


def test_two_units_with_one_name_both_say_so(fleet):
    enroll(fleet.db, "van", fleet.folder / "van")
    link = read_link(fleet.folder / "van/link.toml")
    with closing(Connection(link, ["#"])) as one, closing(Connection(link, ["#"])) as other:

        def both_say_so():
            one.receive(0), other.receive(0)
            return all("using this name" in each.problem for each in (one, other))

        eventually(both_say_so, 60)


def test_a_unit_that_boots_with_a_wrong_clock_connects_once_it_is_set(fleet, fake_clock):
    clock, environment = fake_clock("-900d")
    fleet.serve()
    unit = fleet.add_unit("van-1", []).start(**environment)

    def state():
        return fleet_status(fleet.db)["vehicles"][0]["state"]

    eventually(lambda: unit.prediction()["t"] >= 3)
    listed = json.loads(aggregator("status", "--json", "--state", fleet.state).stdout)
    assert listed["vehicles"][0]["state"] == "offline"
    assert "certificate is not yet valid" in unit.output
    clock.write_text("+0\n")
    eventually(lambda: state() == "online", 60)


def test_doctor_says_whether_the_broker_accepts_this_unit(fleet):
    unit = fleet.add_unit("van-1", [])

    def finding():
        rows = json.loads(agent("doctor", "--json", "--config", unit.config, succeeds=False).stdout)
        return next(f"{row['result']}: {row['detail']}" for row in rows if row["check"] == "fleet")

    assert finding().startswith("ok")
    fleet.kill("broker")
    assert re.match("warn: .* Connection refused", finding())
    (unit.folder / "key.pem").unlink()
    assert re.match("warn: .*van-1: the link's key", finding())


def test_the_demo_runs_without_mosquitto_and_improves_its_drivers(tmp_path):
    rows = json.loads(aggregator("demo", "--out", tmp_path, "--rounds=2", "--json").stdout)
    assert len(rows) == 4
    assert np.mean([row["f1_after"] - row["f1_before"] for row in rows]) > 0.05
    events = json.loads(aggregator("events", "--json", "--state", tmp_path / "aggregator").stdout)
    assert len({each["driver"] for each in events}) >= 8
