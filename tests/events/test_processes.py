"""Real processes round Mosquitto, with the configuration that ships, and PostgreSQL."""

import signal
import time
from contextlib import closing
from random import Random

import pytest
import sqlalchemy as sa

from cloud_aggregator.fleet.enrolment import enroll
from cloud_aggregator.fleet.events.listing import Filter, all_events, hours, iso
from cloud_aggregator.fleet.events.tables import events
from cloud_aggregator.fleet.status import fleet_status
from fleet_link import topics
from fleet_link.connection import Connection
from fleet_link.settings import read_link
from tests.support.events import entry
from tests.support.fleet import RealFleet, heartbeat, nudge
from tests.support.programs import eventually
from vehicle_agent.events import sender
from vehicle_agent.events.clock import uptime_s
from vehicle_agent.events.journal import Journal
from vehicle_agent.events.outbox import Draft, Outbox


class BusyVan:
    """The real outbox and sender, with a warning whenever it is asked for one."""

    def __init__(self, fleet, name):
        enroll(fleet.db, name, fleet.folder / name)
        self.name, self.raised, self.journal = name, 0, Journal(fleet.folder / name)
        self.sender = sender.EventSender(self.journal, name)
        link = read_link(fleet.folder / name / "link.toml")
        self.link = Connection(link, [topics.down(name, "+")])

    def step(self, warn):
        if warn:
            self.raised += 1
            event = entry(1).event.model_copy(update={"message": str(self.raised)})
            draft = Draft(self.raised, uptime_s(), self.name, True, 36, event, finished=True)
            self.journal.outbox.save(self.journal.run, [draft])
        self.link.send(self.sender.step(self.link.receive(0), True, uptime_s()))


def test_three_processes_share_the_intake_and_each_may_be_killed(tmp_path, postgresql, monkeypatch):
    monkeypatch.setattr(sender, "_LOOK_EVERY_S", 0)
    monkeypatch.setattr(sender, "RETRY_S", 0.3)
    monkeypatch.setattr(sender, "LONGEST_RETRY_S", 0.3)
    random = Random(0)
    with closing(RealFleet(tmp_path, f"{postgresql}/postgres")) as fleet:

        def stored():
            return fleet.db.value(sa.select(sa.func.count()).select_from(events))

        def drive_until(condition, warns=True):
            def step():
                for van in vans:
                    van.step(warns and random.random() < 0.3)
                return condition()

            eventually(step, 120)

        def drive_on():
            wanted = stored() + 10
            drive_until(lambda: stored() >= wanted)

        fleet.add_light("light", nudge(0.01))
        fleet.serve("--collect-alerts", "--quorum=1", "--deadline-hours=0")
        fleet.intake(1), fleet.intake(2)
        fleet.drive_until(lambda: fleet.store.current().round > 1)
        vans = [BusyVan(fleet, f"van-{number}") for number in range(3)]
        for victim in ("intake-1", "aggregator"):
            drive_on()
            fleet.kill(victim)
        drive_on()  # the second intake is alone now
        vans[0].link.send([heartbeat("van-0", version="heard")])
        eventually(lambda: fleet_status(fleet.db)["vehicles"][1]["version"] == "heard")
        others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'fleet'"
        fleet.db.run(sa.text(f"{others} AND datname IS NOT NULL AND pid != pg_backend_pid()"))
        fleet.kill("broker")
        fleet.start_broker()
        fleet.intake(1)
        drive_on()
        drive_until(
            lambda: not any(Outbox(tmp_path / v.name).of_driver(v.name) for v in vans), False
        )
        for van in vans:
            van.link.close()
            numbers = [int(row["message"]) for row in all_events(fleet.db, Filter(van.name))]
            assert sorted(numbers) == list(range(1, van.raised + 1))
            assert sum(d["hours"] for d in hours(fleet.db, van.name)) == pytest.approx(
                van.raised / 100
            )


def test_a_unit_with_a_wrong_clock_warns_offline_loses_power_and_reports_it_once(
    tmp_path, fake_clock
):
    with closing(RealFleet(tmp_path)) as fleet:
        _, environment = fake_clock("+30d")
        unit = fleet.add_unit("van-1", [], driver="ann", warnings={"cannot_see_s": 2})
        began = time.time()
        unit.start(**environment)
        state_dir = unit.folder / "state"
        eventually(lambda: any(each["event"] for each in Outbox(state_dir).of_driver("ann")), 90)
        unit.stop(signal.SIGKILL)
        ended = time.time()
        fleet.serve("--collect-alerts")
        unit.start(**environment)
        offline = Filter(until=ended)
        (event,) = eventually(lambda: list(all_events(fleet.db, offline)), 90)
        assert (event["kind"], event["driver"]) == ("camera_cannot_see", "ann")
        assert event["clock"] == "server" and event["time"] > iso(began)
        unit.stop()
        eventually(lambda: fleet_status(fleet.db)["vehicles"][0]["state"] == "stopped")
        assert fleet_status(fleet.db)["vehicles"][0]["model_name"] == "the starter"
        assert len(list(all_events(fleet.db, offline))) == 1
