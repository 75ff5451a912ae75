"""A shift: one real agent with everything on, in a fleet whose broker comes and goes.

`python -m benchmarks.soak [MINUTES]`. It needs `vehicle-agent models --distraction`.
"""

import gzip
import signal
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import data_folder
from cloud_aggregator.fleet.store import TaskStore
from driver_models.datasets.synthetic import Habits, synthetic_clips
from foreglance.console import print_table
from tests.support.fleet import RealFleet
from tests.support.programs import agent, eventually, ffmpeg

LINK_UP_MINUTES, LINK_CYCLE_MINUTES = 3, 10
DRIVERS = ("second", "default", "second")  # after each quarter of the shift


def join_cabins(path):
    """Every real cabin clip, one after another, at 720p and 30 frames a second."""
    clips = sorted(each for each in (data_folder() / "cabins").iterdir() if each.suffix != ".csv")
    scaled = "".join(f"[{n}:v]scale=1280:720,setsar=1,fps=30[v{n}];" for n in range(len(clips)))
    joined = "".join(f"[v{n}]" for n in range(len(clips))) + f"concat=n={len(clips)}"
    inputs = [word for clip in clips for word in ("-i", clip)]
    ffmpeg(*inputs, "-filter_complex", scaled + joined, "-an", "-preset", "superfast", path)


def add_unit(fleet, folder):
    data = data_folder()
    join_cabins(folder / "cabin.mp4")
    (folder / "can.log").write_bytes(
        gzip.decompress((data / "can/toyota_rav4.log.gz").read_bytes())
    )
    return fleet.add_unit(
        "car",
        synthetic_clips("car", Habits(30, 5), 200, 0),
        cabin={"source": folder / "cabin.mp4"},
        road={"source": data / "video/road_rightmost_lane.mp4"},
        can={"vehicle": "toyota", "dbc": data / "can/toyota_2022.dbc", "log": folder / "can.log"},
        alerts={"sound_device": "null", "jsonl": "alerts.jsonl"},
        recording={"video": "warnings"},
        distraction={"keep_images": True},
    )


def drive(fleet, unit, minutes):
    """The agent's memory after each minute, and the faults that it reported."""
    process, started = psutil.Process(unit.process.pid), time.monotonic()
    changes = {minutes * quarter // 4: name for quarter, name in enumerate(DRIVERS, 1)}
    memory_mb, faults = [], set()
    for minute in range(1, minutes + 1):
        while time.monotonic() < started + 60 * minute:
            time.sleep(1)
            state = unit.state()  # as an open live page asks
            faults |= set(state.get("faults", ()))
        memory_mb.append(process.memory_info().rss / 1e6)
        print(
            minute,
            f"{memory_mb[-1]:.0f} MB",
            state["latency_ms"],
            state["shed"],
            state["faults"],
            file=sys.stderr,
        )
        if minute % LINK_CYCLE_MINUTES == LINK_UP_MINUTES:
            fleet.kill("broker")
        elif minute % LINK_CYCLE_MINUTES == 0:
            fleet.start_broker()
        if minute in changes:
            agent("driver", changes[minute], "--config", unit.config)
    return memory_mb, faults


def main(folder, minutes):
    fleet = RealFleet(folder)
    try:
        unit = add_unit(fleet, folder)
        fleet.serve("--quorum=1", "--self-taught", "--collect-alerts")
        psutil.Process(fleet.processes["aggregator"].pid).nice(19)  # it is not on a real unit
        process = psutil.Process(unit.start().process.pid)
        process.cpu_percent()
        memory_mb, faults = drive(fleet, unit, minutes)
        cpu_percent, latency_ms = process.cpu_percent(), unit.state()["latency_ms"]
        unit.stop(signal.SIGKILL)
        drives = range(len(unit.drives()))
        predictions = [unit.recorded("predictions", each) for each in drives]
        alerts = [alert for each in drives for alert in unit.recorded("alerts", each)]
        killed = time.monotonic()
        unit.start()
        eventually(lambda: unit.prediction()["t"])
        restart_s = time.monotonic() - killed
    finally:
        fleet.close()
    seconds = [each["t"] for of_drive in predictions for each in of_drive]
    part = max(minutes // 6, 1)
    figures = {
        "seconds": len(seconds),
        "missed seconds": round(max(seconds)) - len(set(seconds)),
        "drives": len(drives),
        "warnings": sum(each["level"] == "warning" for each in alerts),
        "FedPMR rounds": fleet.store.current().round - 1,
        "FedGKT rounds": TaskStore(fleet.db, "activity").current().round - 1,
        "faults seen": ", ".join(sorted(faults)),
        "memory in the second sixth, median MB": median(memory_mb[part : 2 * part]),
        "memory in the last sixth, median MB": median(memory_mb[-part:]),
        "most memory, MB": max(memory_mb),
        "frame to alert, median ms": latency_ms["median"],
        "frame to alert, p99 ms": latency_ms["p99"],
        "share of one core, %": cpu_percent,
        "kill -9 to next prediction, s": restart_s,
    }
    print_table([{"figure": name, "value": value} for name, value in figures.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 120)
