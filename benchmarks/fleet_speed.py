"""A local round, a round's overhead beside Flower's, and a round of a thousand light clients."""

import os
import resource
import selectors
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

from benchmarks.common import peer_python, show_comparison
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.enrolment import init_fleet
from cloud_aggregator.fleet.schema import vehicles
from driver_models.bundle import STARTER, Bundle
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.federated.fedpmr import initial_weights, local_round
from driver_models.federated.local import LocalRound, Personal
from driver_models.federated.plan import Plan
from driver_models.intention.architecture import PRESETS
from driver_models.intention.training import Examples
from driver_models.weights import decode_weights
from fleet_link.topics import Packet
from foreglance.console import print_table
from tests.support.fleet import LightVehicle, RealFleet

ROUNDS = 20


def local_round_s(preset):
    plan = Plan(architecture=PRESETS[preset], training_data=())
    examples = Examples.of(synthetic_clips("a", Habits(40, 5), 64, 0))
    weights, durations = initial_weights(plan.architecture), []
    for number in range(3):
        started = time.perf_counter()
        local_round(LocalRound(plan, examples, number, "a"), weights, Personal(weights))
        durations.append(time.perf_counter() - started)
    return np.median(durations)


def touch(weights):
    """No training, but one number changes: a vehicle would not fetch the same weights again."""
    return weights[:-4] + (np.frombuffer(weights[-4:], np.float32) + np.float32(0.01)).tobytes()


class PlainFleet(RealFleet):
    """Without TLS, as the peer runs."""

    def start_broker(self):
        init_fleet(self.state, "127.0.0.1", self.port, tls=False)
        settings = "allow_anonymous true\nmax_queued_messages 20000\nset_tcp_nodelay true\n"
        (self.state / "broker/mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\n{settings}"
        )
        super().start_broker()


def our_rounds(folder, count, rounds):
    """Seconds for each round, and the aggregator's peak memory. One process drives every client."""
    with closing(PlainFleet(folder)) as fleet, selectors.DefaultSelector() as sockets:
        key, links = Authority(fleet.db).fleet_key, []
        for name in (f"car{number}" for number in range(count)):
            fleet.db.run(vehicles.insert(), name=name)
            link = Client(
                CallbackAPIVersion.VERSION2, name, userdata=(LightVehicle(name, key, touch), [])
            )
            link.on_message = lambda _, data, message: data[1].append(
                Packet(message.topic, message.payload)
            )
            link.connect("127.0.0.1", fleet.port, keepalive=600)
            link.socket().setsockopt(6, 1, 1)  # TCP_NODELAY
            link.subscribe([(topic, 1) for topic in link.user_data_get()[0].client.subscriptions])
            sockets.register(link.socket(), selectors.EVENT_READ, link)
            links.append(link)
        fleet.serve(f"--quorum={count}", f"--repeat-rounds={rounds + 1}")
        starts, deadline = {}, time.monotonic() + 180
        while len(starts) <= rounds and time.monotonic() < deadline:
            ready = [each.data for each, _ in sockets.select(1)]
            for link in ready or links:
                link.loop_read()
                vehicle, inbox = link.user_data_get()
                if ready and not inbox:  # an acknowledgement, on which no unit wakes either
                    continue
                for topic, payload in vehicle.step(inbox, time.monotonic()):
                    link.publish(topic, payload, qos=1)
                inbox.clear()
                if notice := vehicle.client.announcement:
                    starts.setdefault(notice.round, time.perf_counter())
        status = Path(f"/proc/{fleet.processes['aggregator'].pid}/status").read_text()
    return np.diff(list(starts.values())), int(status.split("VmHWM:")[1].split()[0]) / 1000


def main(scratch):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    fast, paper = local_round_s("fast"), local_round_s("paper")
    local = {"clips": 64, "local_round_s": fast, "paper_preset_s": paper, "ratio": paper / fast}
    show_comparison("A local round", "the paper preset", [local])
    np.savez(scratch / "weights.npz", **decode_weights(Bundle.load(STARTER).weights))
    rows = []
    for count in (8, 32, 128):
        ours = np.median(our_rounds(scratch / str(count), count, ROUNDS)[0])
        peer = [
            peer_python("flower"),
            "benchmarks/flower_peer.py",
            str(count),
            str(ROUNDS),
            scratch / "weights.npz",
        ]
        environment = os.environ | {"FLWR_TELEMETRY_ENABLED": "0"}
        theirs = float(
            subprocess.run(
                peer, capture_output=True, check=True, env=environment, timeout=180
            ).stdout
        )
        rows.append(
            {
                "clients": count,
                "round_ms": 1000 * ours,
                "flower_ms": 1000 * theirs,
                "ratio": theirs / ours,
            }
        )
    show_comparison("A round's overhead", "Flower", rows)
    large = ((count, *our_rounds(scratch / str(count), count, 2)) for count in (100, 1000))
    print_table(
        [
            {"clients": count, "slowest_round_s": max(s), "aggregator_mb": mb}
            for count, s, mb in large
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
