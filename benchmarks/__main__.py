"""Every comparison with a peer, in one run, and then all their ratios."""

import tempfile
from pathlib import Path

from benchmarks import fleet_speed, general_speed, model_speed, recorded_replay, speed
from benchmarks.common import RATIOS
from foreglance.console import print_table

for benchmark in (speed, recorded_replay, general_speed, model_speed, fleet_speed):
    with tempfile.TemporaryDirectory() as scratch:
        benchmark.main(Path(scratch))
print()
print_table(RATIOS)
