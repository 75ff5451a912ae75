import csv
import json
import os
import secrets
import shlex
import subprocess
import sys
from unittest.mock import patch

import pytest
from PIL import Image

from cloud_aggregator import workers
from cloud_aggregator.cli import app
from cloud_aggregator.simulation.experiment import Progress
from cloud_aggregator.simulation.intention import IntentionRun, paper_sweeps
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.provenance import FLEET_DATA
from foreglance.errors import InputError
from tests.support.programs import eventually, printed_by, require
from vehicle_agent.extraction.clips import write_clips

SWEEP = ("--method=FedPMR,fedavg", "--rounds=21", "--epochs=4", "--join-ratio=0.7", "--json")
CLIPS = [
    clip
    for seed, name in enumerate("abc")
    for clip in synthetic_clips(name, Habits(40, 3), 14, seed)
]


def simulate_on_one_core(*arguments):
    """In this process. The killed sweep and Ray show that other processes get the same results."""
    with patch.object(workers, "cores", lambda: 1):
        return printed_by(app, "simulate", *arguments)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulation")
    write_clips(CLIPS, FLEET_DATA, folder / "clips")
    simulate_on_one_core(folder / "clips", *SWEEP, "--out", folder / "whole")
    return folder


def test_a_sweep_writes_its_tables_and_plots(folder):
    with (folder / "whole/results.csv").open() as file:
        rows = {(row["method"], row["model"]): row for row in csv.DictReader(file)}
    assert list(rows)[::3] == [("fedpmr", "mixed"), ("fedavg", "global")]
    assert float(rows["fedpmr", "mixed"]["f1"]) > 0.3
    assert Image.open(folder / "whole/f1.png").width > 400


def test_a_killed_sweep_goes_on_to_the_same_results(folder, caplog):
    options = folder / "clips", *SWEEP, "--out", folder / "killed"
    command = sys.executable, "-m", "cloud_aggregator", "simulate", *options
    with subprocess.Popen(command) as process:
        eventually(lambda: list(folder.glob("killed/runs/fed*")), 120)
        process.kill()
    with caplog.at_level("INFO", "cloud_aggregator"):
        simulate_on_one_core(*options)
    assert "Going on from" in caplog.text
    assert (folder / "killed/rounds.csv").read_text() == (folder / "whole/rounds.csv").read_text()


def test_a_ray_cluster_gives_the_same_results(folder):
    """In its own network and process namespaces: Ray listens widely, and leaves daemons."""
    alone = [
        require("unshare"),
        "--map-root-user",
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
    ]
    if subprocess.run([*alone, "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    start = [
        *(sys.executable, "-m", "ray.scripts.scripts", "start", "--head"),
        "--node-ip-address=127.0.0.1",
        "--num-cpus=1",
        "--include-dashboard=false",
        "--disable-usage-stats",
        "--object-store-memory=200000000",
    ]
    simulate = [sys.executable, "-m", "cloud_aggregator", "simulate", folder / "clips", *SWEEP]
    simulate += ["--ray=127.0.0.1:6379", f"--out={folder / 'ray'}"]
    steps = [[require("ip"), "link", "set", "lo", "up"], start, simulate]
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    subprocess.run([*alone, "sh", "-c", script], check=True, timeout=400, env=os.environ | token)
    assert (folder / "ray/rounds.csv").read_text() == (folder / "whole/rounds.csv").read_text()


def test_seeds_differ_and_no_test_clip_is_trained_on():
    runs = [IntentionRun(method="central", rounds=1, seed=seed, epochs=1) for seed in (0, 1)]
    tests = []
    for run in runs:
        ((training, test),) = run._vehicles(CLIPS).values()
        tests.append({clip.name for clip in test})
        assert not tests[-1] & {clip.name for clip in training}
        assert len(training) + len(test) == len(CLIPS)
    assert not tests[0] & tests[1]
    assert runs[0].advance(CLIPS, Progress()).round == 1


def test_the_papers_sweeps_vary_one_setting_at_a_time():
    runs = [IntentionRun(method=name, rounds=150, seed=0) for name in ("fedpmr", "no-mmd", "local")]
    swept = set(paper_sweeps(runs))
    assert [sum(each.method == run.method for each in swept) for run in runs] == [10, 4, 0]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--method=fedpnr", "did you mean fedpmr"),
        ("--join-ratio=0,8", "out of range"),
        ("--epochs=2.5", "not a number"),
        ("--partition=iid", "images only"),
    ],
)
def test_a_mistyped_option_is_named(folder, option, said):
    with pytest.raises(InputError, match=said):
        simulate_on_one_core(folder / "clips", option)


def test_json_gives_the_spread_over_seeds(folder, tmp_path):
    options = "--method=local", "--rounds=1", "--seeds=2", "--json", f"--out={tmp_path}"
    (row,) = json.loads(simulate_on_one_core(folder / "clips", *options))
    assert (row["seeds"], row["accuracy_sd"] >= 0) == (2, True)
