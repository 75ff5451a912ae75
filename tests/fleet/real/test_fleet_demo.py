"""`cloud-aggregator demo`, as a user runs it."""

import json

import numpy as np

from tests.support.programs import aggregator


def test_the_demo_runs_without_mosquitto_and_improves_its_drivers(tmp_path):
    rows = json.loads(aggregator("demo", "--out", tmp_path, "--rounds=2", "--json").stdout)
    assert len(rows) == 4
    assert np.mean([row["f1_after"] - row["f1_before"] for row in rows]) > 0.05
    events = json.loads(aggregator("events", "--json", "--state", tmp_path / "aggregator").stdout)
    assert len({each["driver"] for each in events}) >= 8
