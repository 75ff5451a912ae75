"""Settings and erasures between the real coordinator and a real handler, without a broker."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cloud_aggregator.commands import orders as commands
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.backup import back_up
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.enrolment import enroll
from cloud_aggregator.fleet.events.intake import store_batches
from cloud_aggregator.fleet.events.listing import Filter, all_events
from cloud_aggregator.fleet.orders.erasures import erasure_table, order_erasure
from cloud_aggregator.fleet.orders.settings import order_settings, settings_table
from cloud_aggregator.fleet.restore import restore_fleet
from cloud_aggregator.fleet.retention import Expiry, keep_events_for
from fleet_link import topics
from fleet_link.connection import CONNECTED
from fleet_link.events import Batch, Entry, Event
from fleet_link.orders import ErasureOrder, SettingsOrder
from fleet_link.settings import read_link
from fleet_link.signing import sign
from fleet_link.topics import Packet
from foreglance.errors import InputError
from tests.support.fleet import EVERYONE, InProcessFleet, heartbeat
from tests.support.programs import eventually
from vehicle_agent.link.orders import FleetOrders
from vehicle_agent.live.config import Config
from vehicle_agent.live.health import Health
from vehicle_agent.live.threads import Supervisor

DAY, NOW = 86400, 1.8e9


class Van:
    def __init__(self, fleet, name, **warnings):
        self.fleet, self.name, self.erased = fleet, name, []
        folder = fleet.db.folder.parent / name
        enroll(fleet.db, name, folder)
        self.link = read_link(folder / "link.toml")
        sources = {"cabin": {"source": "csi:0"}, "fleet": folder / "link.toml"}
        self.config = Config(state_dir=folder / "state", warnings=warnings, **sources)
        self.restart()

    def restart(self):
        self.agent = SimpleNamespace(config=self.config, supervisor=Supervisor(Health()))
        self.orders = FleetOrders(self.agent)

    def erase(self, driver):
        self.erased.append(driver)
        return "Erased."

    def hear(self, packets):
        return self.orders.step(self.link, packets, self.fleet.now)

    def connect(self):
        """Returns what the aggregator sent it."""
        heard, said = [], [heartbeat(self.name), *self.hear([CONNECTED])]
        for _ in range(2):
            self.fleet.now += 2
            down = self.fleet.coordinator.step(said, self.fleet.now)
            down = [each for each in down if each.topic.startswith(topics.down(self.name, ""))]
            heard, said = heard + down, self.hear(down)
        assert not self.fleet.coordinator.faults
        return heard


def states(fleet, *names):
    return [row["state"] for row in settings_table(fleet.db, names)]


def warn(db, vehicle, driver, at=NOW):
    event = Event(kind="eyes_closed", message="Eyes closed", signals={"start_s": 0, "step_s": 0.2})
    entry = Entry(number=1, time=at, clock="server", driver=driver, driven_s=9, event=event)
    batch = Batch(request="r", run=str(time.monotonic_ns()), entries=[entry])
    with db.transaction():
        store_batches(db, [(vehicle, batch)], at)


def warned(db):
    return sorted((each["vehicle"], each["driver"]) for each in all_events(db, Filter()))


def test_settings_reach_all_or_some_outlast_a_restart_and_are_taken_back(fleet):
    one, two = Van(fleet, "one", volume=0.5, enabled={"drowsiness": False}), Van(fleet, "two")
    changes = {"long_glance_s": 2, "enabled": {"many_glances": False}}
    order_settings(fleet.db, changes, [], NOW)
    order_settings(fleet.db, {"long_glance_s": 4}, ["two"], NOW)
    (first_order,) = one.connect()
    assert states(fleet, "one", "two") == ["in force", "waiting for the unit"]
    two.connect()
    one.restart()
    assert (one.agent.settings.long_glance_s, two.agent.settings.long_glance_s) == (2, 4)
    assert one.agent.settings.volume == 0.5
    assert one.agent.settings.enabled == {"drowsiness": False, "many_glances": False}
    assert one.connect() == []

    later = Van(fleet, "later")
    later.connect()
    assert later.agent.settings.long_glance_s == 2
    order_settings(fleet.db, {}, ["one"], NOW - DAY)  # the server's clock has gone back
    one.connect()
    one.hear([first_order])
    assert one.agent.settings == one.config.warnings
    assert states(fleet, "one") == ["in force"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"microsleep_s": 2.2}, "must be less than eyes_closed_s"),
        ({"eyes_closed_s": 60}, "less than or equal to 6"),
        ({"enabled": {"eyes_closed": False}}, "cannot switch off eyes_closed"),
        ({"from_a_later_version": 1}, "unknown key"),
    ],
)
def test_a_unit_refuses_unsafe_settings_keeps_its_last_and_says_why(fleet, changes, reason):
    van = Van(fleet, "van", eyes_closed_s=2)
    order_settings(fleet.db, {"volume": 1}, [], NOW)
    van.connect()
    order_settings(fleet.db, changes, [], NOW)
    van.connect()
    assert reason in states(fleet, "van")[0]
    assert van.connect() == []
    van.restart()
    assert van.agent.settings == van.config.warnings.model_copy(update={"volume": 1})


def test_only_the_fleets_own_orders_for_this_vehicle_count(fleet, caplog):
    van, key = Van(fleet, "van"), Authority(fleet.db).signing_key
    for name, signer in (("van", Ed25519PrivateKey.generate()), ("other", key)):
        settings = SettingsOrder(vehicle=name, serial=1, warnings={"volume": 0.1})
        erasure = ErasureOrder(vehicle=name, erasure="0" * 16, driver=None)
        van.hear([Packet(topics.down("van", "settings"), sign(settings, signer))])
        van.hear([Packet(topics.down("van", "erase"), sign(erasure, signer))])
    not_an_erasure = sign(SettingsOrder(vehicle="van", serial=1, warnings={}), key)
    van.hear([Packet(topics.down("van", "erase"), not_an_erasure)])
    assert caplog.text.count("Refused") == 5
    assert van.agent.settings == van.config.warnings


def test_an_erasure_waits_for_the_unit_takes_its_backlog_and_happens_once(fleet):
    van = Van(fleet, "van")
    for vehicle, driver in (("van", "annika"), ("a", "annika"), ("van", "bo")):
        warn(fleet.db, vehicle, driver)
    assert order_erasure(fleet.db, "annika", [], NOW) == 2
    assert {row["state"] for row in erasure_table(fleet.db)} == {"waiting for the unit"}
    warn(fleet.db, "van", "annika")

    def answer(orders):
        van.orders.start(van.erase)
        said = van.hear(orders) + eventually(lambda: van.hear([]))
        van.agent.supervisor.stop()
        return said

    orders = van.connect()
    answer([])  # and the answer is lost
    van.restart()
    fleet.coordinator.step(answer(orders), fleet.now)
    assert van.erased == ["annika"]
    assert warned(fleet.db) == [("van", "bo")]
    assert [row["vehicle"] for row in erasure_table(fleet.db) if row["confirmed"]] == ["van"]
    assert van.connect() == []


def test_a_second_erasure_is_carried_out_though_the_answer_to_the_first_was_lost(fleet):
    van = Van(fleet, "van")
    van.orders.start(van.erase)
    for times in (1, 2):
        order_erasure(fleet.db, "annika", ["van"], NOW)
        van.hear(fleet.coordinator.step([heartbeat("van")], NOW + 60 * times))  # it answers no one
        eventually(lambda times=times: len(van.erased) == times)
    van.agent.supervisor.stop()
    assert (van.erased, len(erasure_table(fleet.db))) == (["annika"] * 2, 1)


def test_orders_and_expiry_work_on_postgresql(postgresql, tmp_path):
    fleet = InProcessFleet(tmp_path / "fleet", EVERYONE, {}, url=f"{postgresql}/postgres")
    with closing(fleet.db):
        van, fleet.now = Van(fleet, "van"), NOW
        warn(fleet.db, "van", "annika")
        order_settings(fleet.db, {"volume": 1}, [], NOW)
        assert order_erasure(fleet.db, None, ["van"], NOW) == 1
        van.connect()
        van.orders.start(van.erase)
        fleet.coordinator.step(eventually(lambda: van.hear([])), NOW)
        van.agent.supervisor.stop()
        assert (van.erased, van.agent.settings.volume) == ([None], 1)
        assert (states(fleet), erasure_table(fleet.db)[0]["state"]) == (["in force"], "confirmed")
        keep_events_for(fleet.db, 1)
        Expiry(fleet.db).step(NOW + 2 * DAY)
        assert erasure_table(fleet.db) == []


def test_a_restore_brings_back_neither_an_erased_driver_nor_withdrawn_settings(fleet, tmp_path):
    warn(fleet.db, "a", "annika")
    warn(fleet.db, "a", "bo")
    order_settings(fleet.db, {"volume": 0.1}, [], NOW)
    back_up(fleet.db, tmp_path / "backup.zip")
    order_erasure(fleet.db, "annika", [], NOW)
    order_settings(fleet.db, {}, [], NOW)
    fleet.db.close()
    restore_fleet(tmp_path / "backup.zip", fleet.db.folder)
    with closing(Database(fleet.db.folder)) as db:
        assert warned(db) == [("a", "bo")]
        assert len(erasure_table(db)) == 3 and settings_table(db)[0]["settings"] == {}


def test_erasing_a_vehicle_leaves_nothing_of_its_drivers_in_the_files(fleet):
    warn(fleet.db, "a", "annika")
    warn(fleet.db, "b", "bo")
    order_erasure(fleet.db, None, ["a"], NOW)
    assert warned(fleet.db) == [("b", "bo")]
    assert not any(b"annika" in path.read_bytes() for path in fleet.db.folder.glob("fleet.sqlite*"))


def test_events_expire_by_the_remembered_limit_but_not_at_once_when_the_clock_jumps(fleet):
    def after(days, hours=1):
        expiry = Expiry(fleet.db)
        for hour in range(hours):
            expiry.step(NOW + days * DAY + hour * 3601)
        return [driver for _, driver in warned(fleet.db)]

    for age in (400, 100, 1):
        warn(fleet.db, "a", f"days-{age}", NOW - age * DAY)
    assert after(0) == ["days-1", "days-100"]
    keep_events_for(fleet.db, 30)
    assert after(0) == after(3650, hours=24) == ["days-1"]
    assert after(3650, hours=25) == []


@pytest.mark.parametrize(
    ("text", "vehicles", "message"),
    [
        ("[warnings]\nlong_glance_s = 60", None, "less than or equal to 6"),
        ("[warnings]\nlong_glance = 2", None, "did you mean long_glance_s"),
        ("long_glance_s = 2", None, r"under a \[warnings\] heading"),
        ("[warnings.enabled]\nunresponsive = false", None, "cannot switch off"),
        ("[warnings]\nvolume = 1", ["a,bb"], "no vehicle 'bb'; did you mean b"),
        ("[warnings]\nvolume = 1", [""], "no vehicle ''"),
    ],
)
def test_a_slip_sends_nothing(fleet, tmp_path, text, vehicles, message):
    (tmp_path / "new.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        commands.settings(tmp_path / "new.toml", vehicles, state=fleet.db.folder)
    assert {row["sent"] for row in settings_table(fleet.db)} == {None}
