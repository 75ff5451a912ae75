"""The fleet's state as data, as Prometheus metrics and as a page."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cloud_aggregator.fleet.store import FILES, FleetStore
from foreglance.pages import Routes

ONLINE_WITHIN_S = 180
MOST_ROWS = 1000

Tables = dict[str, list[dict[str, Any]]]


def fleet_status(folder: Path) -> Tables:
    store, now = FleetStore(folder), time.time()
    with closing(store.db):
        notice = store.notice()
        summary = {
            "round": notice and notice.round,
            "candidate_version": notice and notice.candidate.version,
            "approved_version": notice and notice.approved and notice.approved.version,
            "updates_in_round": store.value("SELECT count(length) FROM updates"),
            "vehicles": len(store.active_vehicles()),
            "online": store.value(
                "SELECT count(*) FROM vehicles WHERE seen > ? AND NOT revoked",
                now - ONLINE_WITHIN_S,
            ),
        }
        vehicles = store.records("SELECT * FROM vehicles ORDER BY name LIMIT ?", MOST_ROWS)
        return {
            "fleet": [summary],
            "vehicles": [_vehicle_row(vehicle, now) for vehicle in vehicles],
            **_rounds_of_each_task(folder),
            "refusals": store.records(
                "SELECT * FROM refusals ORDER BY count DESC LIMIT ?", MOST_ROWS
            ),
        }


def _rounds_of_each_task(folder: Path) -> Tables:
    tables = {}
    for task in (task for task, name in FILES.items() if (folder / name).exists()):
        store = FleetStore(folder, task)
        with closing(store.db):
            tables["rounds" if task == "intention" else f"{task}_rounds"] = store.records(
                "SELECT round, version, updates, clips, f1, coalesce(verdict, 'open') AS verdict"
                " FROM rounds ORDER BY round DESC LIMIT 20"
            )
    return tables


def _vehicle_row(vehicle: dict[str, Any], now: float) -> dict[str, Any]:
    heartbeat = json.loads(vehicle["heartbeat"] or "{}")
    online = now - (vehicle["seen"] or 0) < ONLINE_WITHIN_S
    return {
        "vehicle": vehicle["name"],
        "state": "revoked" if vehicle["revoked"] else "online" if online else "offline",
        **{key: heartbeat.get(key) for key in ("version", "model", "backend")},
        "faults": ", ".join(heartbeat.get("faults", ())),
        "alerts": vehicle["alerts"],
    }


class _Metrics(Collector):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def collect(self) -> Iterator[Metric]:
        status = fleet_status(self._folder)
        for name, value in status["fleet"][0].items():
            yield GaugeMetricFamily(f"foreglance_{name}", name.replace("_", " "), value or 0)
        for last in [each for each in status["rounds"] if each["f1"] is not None][:1]:
            yield GaugeMetricFamily(
                "foreglance_candidate_f1", "on held-out clips, last round", last["f1"]
            )
        refusals = CounterMetricFamily(
            "foreglance_refusals", "refused messages", labels=["vehicle", "reason"]
        )
        for each in status["refusals"]:
            refusals.add_metric([each["vehicle"], each["reason"]], each["count"])
        yield refusals


def status_routes(folder: Path) -> Routes:
    page = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template(
        "status.html.j2"
    )
    return {
        "/": lambda: (
            "text/html; charset=utf-8",
            page.render(status=fleet_status(folder)).encode(),
        ),
        "/metrics": lambda: (CONTENT_TYPE_LATEST, generate_latest(_Metrics(folder))),
    }
