"""The fleet's state for Prometheus. It names no driver, and answers while the database fails."""

from collections.abc import Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.status import Tables, status_with_faults


class _Metrics(Collector):
    def __init__(self, status: Tables) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("foreglance_problems", "see the page", len(status["problems"]))
        if "fleet" not in status:
            return
        for name, value in status["fleet"][0].items():
            yield GaugeMetricFamily(f"foreglance_{name}", name.replace("_", " "), value or 0)
        if f1s := [each["f1"] for each in status["rounds"] if each["f1"] is not None]:
            yield GaugeMetricFamily(
                "foreglance_candidate_f1", "on held-out clips, last round", f1s[0]
            )
        refusals = CounterMetricFamily(
            "foreglance_refusals", "refused messages", labels=["vehicle", "reason"]
        )
        for each in status["refusals"]:
            refusals.add_metric([each["vehicle"], each["reason"]], each["count"])
        yield refusals


def metrics_of(db: Database, faults: Mapping[str, str]) -> bytes:
    return generate_latest(_Metrics(status_with_faults(db, faults)))
