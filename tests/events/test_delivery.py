"""From a unit's pipeline to the aggregator's tables, in one process."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from random import Random

import pytest

from cloud_aggregator.fleet.events.listing import Filter, all_events, hours, iso
from fleet_link.connection import CONNECTED
from fleet_link.messages import MAX_MESSAGE_BYTES
from tests.support.events import MONDAY, outcomes
from tests.support.stories import vehicle
from vehicle_agent.events import clock, outbox
from vehicle_agent.events.clock import Boot, start_of
from vehicle_agent.events.journal import Journal
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.events.sender import EventSender
from vehicle_agent.synthetic.script import Event

DAY_S = 86400


@pytest.fixture(scope="module")
def nap():
    """Twenty seconds, with one microsleep at 11.2 s."""
    position = vehicle(latitude_deg=48.13715, longitude_deg=11.57612)
    return outcomes(Event("eyes_closed", 10, 1.5), change=position)


class Van:
    def __init__(self, fleet, folder, monkeypatch):
        self.fleet, self.folder, self.boots, self.sent = fleet, folder, 0, []
        monkeypatch.setattr(clock, "boot_id", lambda: str(self.boots))
        monkeypatch.setattr(clock, "uptime_s", lambda: fleet.now - self.booted)
        monkeypatch.setattr(clock, "time", self)
        self.boot()

    def time(self):
        return self.fleet.now + self.clock_error_s

    def boot(self, clock_error_s=0.0, collected=True):
        """Whatever was in memory is lost."""
        self.boots, self.booted, self.clock_error_s = self.boots + 1, self.fleet.now, clock_error_s
        self.journal = Journal(self.folder)
        self.journal.collected, self.sender = collected, EventSender(self.journal, "a")

    def drive(self, ticks, driver="ann"):
        began = self.fleet.now - self.booted
        self.fleet.now += len(ticks) / 25
        timed = [(began + n / 25, replace(each, driver=driver)) for n, each in enumerate(ticks, 1)]
        self.journal.write(timed)

    def connect(self, steps=12, network=lambda packets: packets, collected=True):
        down = [CONNECTED]
        for _ in range(steps):
            up = self.sender.step(down, collected, self.fleet.now - self.booted)
            self.sent += up
            self.fleet.now += 0.1
            down = network(self.fleet.take_in(*network(up)))
            self.fleet.now += 0.1 if down else 5

    def received(self):
        return list(all_events(self.fleet.db, Filter(), signals=True))[::-1]


@pytest.fixture
def van(fleet, tmp_path, monkeypatch):
    return Van(fleet, tmp_path / "van", monkeypatch)


def test_a_microsleep_arrives_with_its_cause_and_its_hours_but_no_position(van, nap):
    began = van.fleet.now
    van.drive(nap)
    van.journal.close()
    van.connect()
    (event,) = van.received()
    assert (event["vehicle"], event["driver"], event["kind"]) == ("a", "ann", "microsleep")
    assert (event["held_s"], event["limit_s"], event["clock"]) == (1.2, 1.2, "server")
    assert iso(began + 11) < event["time"] < iso(began + 11.3)
    signals = event["signals"]
    assert (signals["start_s"], signals["eye_openness"][24:33]) == (-6, [1] + [0] * 7 + [1])
    assert (signals["zone"][30], signals["turn_signal"][40]) == ("eyes_shut", "none")
    assert hours(van.fleet.db, "ann")[0]["hours"] == pytest.approx(20 / 3600)
    assert not any(b"48.1" in each.payload or b"11.57" in each.payload for each in van.sent)
    assert Outbox(van.folder).of_driver("ann") == []


@pytest.mark.parametrize("seed", range(3))
def test_power_cuts_and_a_link_that_drops_repeats_and_delays_lose_and_double_nothing(
    van, nap, seed
):
    random, late, warnings = Random(seed), {"up": [], "down": []}, []

    def rough(packets):
        if not packets:
            return []
        held = late[packets[0].topic.split("/")[1]]
        held += packets * random.choice([0, 1, 1, 2])
        return [held.pop(random.randrange(len(held))) for _ in range(random.randint(0, len(held)))]

    for trip in map(str, range(25)):
        ticks = nap[200 : random.choice([270, 281, 300, 400])]  # also cut off just after it warned
        van.drive(ticks, driver=trip)
        warnings += [trip for each in ticks for alert in each.alerts if alert.level == "warning"]
        van.connect(random.choice([0, 0, 3, 6]), rough)
        van.boot()
    van.connect(80)
    van.fleet.take_in(*van.sent, *late["up"])
    assert sorted(each["driver"] for each in van.received()) == sorted(warnings) != []


def test_a_long_backlog_goes_in_messages_that_a_broker_takes(van, nap):
    warned = next(each for each in nap[275:] if each.alerts)
    van.drive([replace(warned, tick=replace(nap[0].tick, index=n)) for n in range(1, 400)])
    van.journal.close()
    van.connect(40)
    assert len(van.received()) == 399
    assert MAX_MESSAGE_BYTES / 2 < max(len(each.payload) for each in van.sent) < MAX_MESSAGE_BYTES


@pytest.mark.parametrize("clock_error_s", [0, -7200, 10 * 365 * DAY_S, -MONDAY])
def test_a_trip_made_offline_days_ago_is_dated_rightly_by_a_clock_set_wrong(
    van, nap, clock_error_s
):
    van.boot(clock_error_s)
    began = van.fleet.now
    van.drive(nap)
    van.fleet.now += 3 * DAY_S
    van.boot(clock_error_s)
    van.connect()
    (event,) = van.received()
    assert iso(began + 11) < event["time"] < iso(began + 11.3)
    assert event["clock"] == "unit"


def test_a_clock_that_starts_from_1970_at_each_boot_gives_the_latest_possible_time():
    boots = [Boot("a", 0, MONDAY, 600), Boot("b", 0, None, 100), Boot("c", 0, None, 50)]
    boots.append(Boot("d", 0, MONDAY + DAY_S, 5))
    assert start_of("b", boots) == (MONDAY + DAY_S - 150, "estimated")
    boots[1] = Boot("b", MONDAY + 5000, None, 100)  # GNSS set it during that trip
    assert start_of("b", boots) == (MONDAY + 5000, "unit")


@pytest.mark.parametrize("collected", [True, False])
def test_a_unit_that_has_never_heard_its_fleet_keeps_warnings_until_it_does(van, nap, collected):
    van.boot(collected=None)
    van.drive(nap)
    van.connect(collected=collected)
    van.drive(nap)
    van.journal.close()
    van.connect(collected=collected)
    assert (len(van.received()), bool(van.sent)) == (2 * collected, collected)
    assert Outbox(van.folder).of_driver("ann") == []


def test_signals_and_hours_do_not_cross_a_change_of_driver(van, nap):
    van.drive(nap[:250], "ann")
    van.drive(nap[250:], "bob")
    van.journal.close()
    van.connect()
    (event,) = van.received()
    assert (event["driver"], event["signals"]["start_s"]) == ("bob", -1)
    assert [hours(van.fleet.db, name)[0]["hours"] * 360 for name in ("ann", "bob")] == [
        pytest.approx(1)
    ] * 2


def test_a_warning_raised_on_a_full_disk_is_saved_once_there_is_room(van, nap, monkeypatch):
    with monkeypatch.context() as full, pytest.raises(sqlite3.OperationalError, match="full"):
        full.setattr(outbox, "_SETUP", f"PRAGMA max_page_count = 1; {outbox._SETUP}")
        van.drive(nap[:400])
    van.drive(nap[400:401])
    van.connect()
    assert len(van.received()) == 1


def test_a_damaged_outbox_is_set_aside_and_later_warnings_arrive(van, nap):
    van.journal.outbox.path.parent.mkdir(parents=True)
    van.journal.outbox.path.write_bytes(b"\xff" * 5000)
    with pytest.raises(sqlite3.DatabaseError):
        van.drive(nap[:400])
    van.drive(nap[400:])
    van.connect()
    assert len(van.received()) == 1


@pytest.mark.parametrize(
    "damage", ["event = '{'", "driver = CAST(x'ff' AS TEXT), uptime_s = 'x'", "boot = 'lost'"]
)
def test_one_damaged_entry_holds_up_no_other(van, nap, damage):
    van.drive(nap)
    with closing(sqlite3.connect(van.journal.outbox.path)) as db, db:
        db.execute(f"UPDATE entries SET {damage} WHERE event NOT NULL")
    van.drive(nap)
    van.connect()
    assert len(van.received()) == 1


def test_an_erased_driver_leaves_no_trace_in_the_outbox_though_a_warning_was_half_made(van, nap):
    van.drive(nap, "bob")
    van.drive(nap[:290], "annabel")
    assert "microsleep" in json.dumps(Outbox(van.folder).of_driver("annabel"))
    assert Outbox(van.folder).erase("annabel") == 1
    van.drive(nap[290:], "bob")
    assert b"annabel" not in van.journal.outbox.path.read_bytes()
    van.connect()
    assert [each["driver"] for each in van.received()] == ["bob"]


def test_events_expire_by_their_age_and_not_by_a_jump_of_the_clock(van, nap):
    van.drive(nap)
    van.boot(clock_error_s=400 * DAY_S)
    assert Outbox(van.folder).expire(DAY_S) == 0
    van.drive(nap)
    van.fleet.now += 2 * DAY_S
    assert Outbox(van.folder).expire(DAY_S) == 3  # this boot's warning and its two stretches
