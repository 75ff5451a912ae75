"""Fleets for tests: one in a single process, and one of real processes around Mosquitto."""

import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time

import numpy as np

from cloud_aggregator.fleet import uploads
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.enrolment import enroll, init_fleet
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.schema import vehicles
from cloud_aggregator.fleet.service import Choice, prepare
from cloud_aggregator.fleet.status import fleet_status
from cloud_aggregator.fleet.store import TaskStore
from driver_models.datasets.clip_store import ClipStore
from driver_models.intention.bundle import STARTER
from driver_models.weights import decode_weights, encode_weights
from fleet_link import topics
from fleet_link.client import FleetClient
from fleet_link.connection import CONNECTED, Connection
from fleet_link.messages import Blob, Counts, Heartbeat, Update
from fleet_link.settings import read_link
from fleet_link.topics import FIRST_TASK, Packet
from tests.support.programs import eventually, free_port, require
from tests.support.unit import Unit

NUDGES = {"a": 0.009, "b": 0.012, "c": 0.012}
EVERYONE = Rules(join_ratio=1, quorum=2, deadline_s=3600)


def counts(right=10, wrong=0):
    """For each class, so many clips answered rightly and so many as straight."""
    confusion = np.eye(5, dtype=int) * right
    confusion[:, 0] += wrong
    return Counts(confusion=confusion.tolist(), lead_s=0)


class LightVehicle:
    """The real protocol client, with `train` in place of training."""

    def __init__(self, name, fleet_key, train=lambda weights: weights, task=FIRST_TASK):
        self.task = task
        self.name, self.fleet_key, self.train = name, fleet_key, train
        self.disk, self.samples, self.scores = sqlite3.connect(":memory:"), 10, (counts(), counts())
        self.restart()

    def restart(self):
        self.client, self.offered = (
            FleetClient(self.name, self.fleet_key, self.disk, self.task),
            None,
        )

    def step(self, packets, now):
        replies, self.refusals = self.client.step(packets, now)
        latest = self.client.announcement
        this_round = latest and (latest.epoch, latest.round)
        if this_round != self.offered and latest.invites(self.name) and not self.client.missing:
            self.offered = this_round
            content = self.train(self.client.weights(latest.candidate.weights))
            scores = dict(zip(("candidate", "approved"), self.scores, strict=True))
            update = Update(
                round=latest.round, weights=Blob.of(content), samples=self.samples, **scores
            )
            replies += self.client.offer(update, content)
        return replies


def nudge(amount):
    return lambda content: encode_weights(
        {name: each + np.float32(amount) for name, each in decode_weights(content).items()}
    )


def heartbeat(vehicle, **fields):
    usual = {"version": "1", "model": "m", "backend": "b", "faults": ()}
    return Packet(topics.up(vehicle, "heartbeat"), Heartbeat(**usual | fields).encode())


class InProcessFleet:
    """`choice` is what `serve` would be given for the task, such as model= or from_scratch=."""

    def __init__(self, folder, rules, nudges, task=FIRST_TASK, tls=False, url=None, **choice):
        init_fleet(folder, "127.0.0.1", 1883, tls, url).close()
        self.db = Database(folder, syncs_commits=False)  # as `serve` opens it
        self.store, self.rules, self.now = TaskStore(self.db, task), rules, 0.0
        self.choice = Choice(**{"default_model": STARTER} | choice)
        self.vehicles, self.retained = {}, {}
        for name, amount in nudges.items():
            self.join(name, nudge(amount))
        self.restart()

    def join(self, name, train):
        self.db.run(vehicles.insert(), name=name)
        key = Authority(self.db).fleet_key
        self.vehicles[name] = LightVehicle(name, key, train, self.store.task)

    def restart(self):
        self.coordinator = prepare(self.db, self.rules, {self.store.task: self.choice}, self.now)
        self.waiting = [CONNECTED]

    def reopen(self, folder):
        self.db.close()
        self.db = Database(folder, syncs_commits=False)
        self.store = TaskStore(self.db, self.store.task)
        self.restart()

    def step(self, online=None, network=lambda packets: packets, faulty=False):
        self.now += 5
        down = self.coordinator.step(self.waiting, self.now)
        assert faulty or not self.coordinator.faults
        self.retained |= {each.topic: each for each in down if each.is_retained}
        self.waiting = []
        for name in self.vehicles if online is None else online:
            own = [each for each in down if not each.is_retained and each.vehicle == name]
            heard = network([*self.retained.values(), *own])
            self.waiting += network(self.vehicles[name].step(heard, self.now))

    def play(self, steps, **options):
        for _ in range(steps):
            self.step(**options)

    def until_round(self, number, **options):
        for _ in range(3000):
            if self.store.current().round >= number:
                return
            for thread in threading.enumerate():
                if thread.name == "aggregation":
                    thread.join()
            self.step(**options)
        raise AssertionError("the round never closed")

    def status(self):
        return fleet_status(self.db, self.now)

    def verdicts(self):
        return [each["verdict"] for each in reversed(self.status()["rounds"])]

    def moved(self, version):
        """How far every weight of a version lies from the first model's."""
        first, later = (
            decode_weights(self.store.weights(each))["head.bias"] for each in (1, version)
        )
        return float((later - first).mean())


class RealFleet:
    def __init__(self, folder, url=None):
        self.folder = folder
        self.state = folder / "fleet"
        self.port = free_port()
        self.page_port = free_port()
        self.db = init_fleet(self.state, "127.0.0.1", self.port, url=url)
        self.store = TaskStore(self.db)
        self.processes, self.units, self.lights = {}, {}, {}
        self.start_broker()

    def start_broker(self):
        self._start("broker", [require("mosquitto"), "-c", "mosquitto.conf"], self.state / "broker")

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listening)

    def serve(self, *options):
        command = [
            sys.executable,
            "-m",
            "cloud_aggregator",
            "serve",
            "--join-ratio=1",
            f"--page-port={self.page_port}",
        ]
        self._start("aggregator", [*command, *map(str, options)], self.folder)
        eventually(self.store.announcement, 60)

    def intake(self, number):
        command = [sys.executable, "-m", "cloud_aggregator", "intake", str(number)]
        self._start(f"intake-{number}", command, self.folder)

    def accepted(self, task=FIRST_TASK):
        return uploads.accepted(TaskStore(self.db, task))

    def add_unit(self, name, clips, days=365, **settings):
        enroll(self.db, name, self.folder / name, days)
        store = ClipStore(self.folder / name / "state/drivers/default/clips")
        for clip in clips:
            store.add(clip.label, clip.features)
        self.units[name] = Unit(
            self.folder / name, **{"fleet": "link.toml", "cabin": {"source": "absent"}} | settings
        )
        return self.units[name]

    def add_light(self, name, train=None):
        enroll(self.db, name, self.folder / name)
        link = read_link(self.folder / name / "link.toml")
        car = LightVehicle(name, link.fleet_key, train)
        self.lights[name] = car, Connection(link, car.client.subscriptions)
        return car

    def drive_until(self, condition, network=lambda packets: packets, speed=1):
        """Steps the light vehicles meanwhile, on a clock that runs `speed` times too fast."""

        def step():
            for car, link in self.lights.values():
                link.send(network(car.step(network(link.receive(0)), speed * time.monotonic())))
            return condition()

        return eventually(step, 300)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def close(self):
        for _, link in self.lights.values():
            link.close()
        for unit in self.units.values():
            unit.stop(signal.SIGKILL)
        for name in self.processes:
            self.kill(name)

    def _start(self, name, command, folder):
        with (self.folder / f"{name}.txt").open("a") as log:
            self.processes[name] = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
