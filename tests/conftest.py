import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from tests.support.models import copy_face_networks
from tests.support.programs import chromium, free_port, require

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and spinning threads starve them
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the source again

_SLOW = ("tests/fleet/real/", "tests/replay/test_replay.py", "tests/live/test_agent.py")


def pytest_collection_modifyitems(items):
    """Slow files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(_SLOW))


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("FOREGLANCE_DATA"):
        pytest.skip("needs real data: set FOREGLANCE_DATA")
    return Path(os.environ["FOREGLANCE_DATA"])


@pytest.fixture(scope="session", autouse=True)
def graphs(tmp_path_factory):
    """Fetched networks come from the user's cache, and nothing else touches the user's folders."""
    models = tmp_path_factory.mktemp("models") / "face"
    networks = copy_face_networks(models)
    os.environ["FOREGLANCE_MODELS"] = str(models)
    os.environ.setdefault("HF_HOME", str(user_cache_path("huggingface")))  # gigabytes: fetch once
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp("home"))
    return networks


@pytest.fixture(scope="session")
def short_drive(tmp_path_factory):
    """Twelve synthetic seconds: a look at the left mirror, then an unsignalled lane change."""
    from vehicle_agent.synthetic.footage import write_can_log, write_video
    from vehicle_agent.synthetic.script import LEFT, Event, Script

    folder = tmp_path_factory.mktemp("drive")
    script = Script(12, (Event("glance", 3.5, 2, 45), Event("lane_change", 6, 5, LEFT)))
    write_video(script, folder / "cabin.mp4", (480, 360))
    write_can_log(script, folder / "can.log")
    return folder


@pytest.fixture(scope="session")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def fake_clock(tmp_path):
    """Gives a file that holds a process's wall-clock offset, and the environment to start it in."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")

    def set_to(offset):
        clock = tmp_path / "clock"
        clock.write_text(f"{offset}\n")
        # libfaketime breaks the absolute monotonic sleep that Python 3.11 uses.
        sleep = "import select, time\ntime.sleep = lambda s: select.select([], [], [], s)"
        (tmp_path / "sitecustomize.py").write_text(sleep)
        return clock, {
            "LD_PRELOAD": str(library),
            "PYTHONPATH": str(tmp_path),
            "FAKETIME_TIMESTAMP_FILE": str(clock),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    return set_to


@pytest.fixture
def postgresql():
    """A server's URL, without a database's name."""
    pytest.importorskip("psycopg")
    debian = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default="pg_ctl")
    control, port = require(str(debian)), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "-D", "data", "--silent", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("init", "-o", "--no-sync --auth=trust --username=fleet")
        run("start", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://fleet@127.0.0.1:{port}"
        run("stop", "--mode=immediate")
