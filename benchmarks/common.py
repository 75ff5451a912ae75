"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from foreglance.console import print_table

_START = Path.cwd()  # a benchmark may move to a scratch folder
# Programs are timed as users run them, whatever this shell sets.
for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)

RATIOS = []  # of every comparison in this run


def show_comparison(job, peer, rows):
    """Each row starts with its case, and has a `ratio`."""
    print(f"\n{job}, against {peer}")
    print_table(rows)
    for row in rows:
        RATIOS.append(
            {"job": job, "case": next(iter(row.values())), "peer": peer, "ratio": row["ratio"]}
        )


def data_folder() -> Path:
    folder = os.environ.get("FOREGLANCE_DATA") or sys.exit("set FOREGLANCE_DATA to the real data")
    return _START / folder


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def peer_python(name: str) -> str:
    """A peer lives in its own environment, which `make bench` creates."""
    return os.environ.get(f"{name.upper()}_PYTHON", f".venv-{name}/bin/python")


class Cost(NamedTuple):
    wall_s: float
    peak_mb: int | None


def cost_of(*command: object) -> Cost:
    """A child's peak memory starts from its parent's, so GNU time stands between."""
    started = time.perf_counter()
    timed = ["/usr/bin/time", "--format=%M", *map(str, command)]
    result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr
    return Cost(time.perf_counter() - started, round(int(result.stderr.split()[-1]) * 1024 / 1e6))
