"""An hour's recorded drive, replayed by this version and by 0.1, which recorded it.

`python -m benchmarks.recorded_replay` needs the git history.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.common import cost_of, data_folder, show_comparison

RELEASED = "3d93fca"
ROOT = Path(__file__).parents[1]
RUNS = 5


@inputs.kept()
def checkout(path, commit):
    path.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=path, check=True)


def python_in(source):
    """With bytecode cached, as an installed package has it."""
    cache = f"PYTHONPYCACHEPREFIX={inputs.FOLDER / 'bytecode'}"
    paths = f"PYTHONPATH={source}:{source / 'export'}"
    return "env", f"--chdir={source}", cache, paths, sys.executable


@inputs.kept()
def released_drives(path, driver):
    videos = [inputs.demo_video()]
    if driver == "real":
        videos = sorted((data_folder() / "cabins").glob("*.mp4"))
    cost_of(*python_in(checkout(RELEASED)), ROOT / "benchmarks/released_peer.py", path, *videos)


def compare(case, *arguments):
    """The versions take turns. Each one's first run only fills the caches."""
    replay = "-m", "vehicle_agent", "replay", *arguments
    sources = ROOT, checkout(RELEASED)
    runs = [
        [cost_of(*python_in(each), *replay).wall_s for each in sources] for _ in range(RUNS + 1)
    ]
    ours_s, theirs_s = map(median, zip(*runs[1:], strict=True))
    return {"case": case, "ours_s": ours_s, "theirs_s": theirs_s, "ratio": theirs_s / ours_s}


def main(scratch):
    rows = []
    for driver in ("rendered", "real"):
        drive = released_drives(driver) / "drive-000001"
        rows.append(compare(f"{driver} driver, predictions", drive))
        rows.append(compare(f"{driver} driver, --out", drive, "--out", scratch))
    show_comparison("An hour's recorded drive", f"Foreglance 0.1 ({RELEASED})", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
