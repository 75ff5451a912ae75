"""The general model on real pictures, through the agent's own tracker and crop.

`python -m benchmarks.distraction [state-farm] [alone] [cabins] [yawns] [live]`, after
`vehicle-agent models --distraction`. Descriptions and limits were chosen on every other State Farm
subject, from the first, and on the cabin clips.
"""

import csv
import io
import sys
import tempfile
import time
import zipfile
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.common import data_folder
from foreglance.console import print_table
from foreglance_export.runner import OnnxRunner
from tests.support.programs import agent, eventually, ffmpeg, json_lines
from tests.support.unit import Unit
from vehicle_agent.distraction.crop import DriverCrop
from vehicle_agent.distraction.general import SIDE, load_general_model
from vehicle_agent.perception.activity import head_of
from vehicle_agent.perception.face_networks import default_folder, face_graphs
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture

PHONE = ("phoning", "texting")
GROUPS = {
    "safe": ("c0",),
    "phone": ("c1", "c2", "c3", "c4"),
    "calling": ("c2", "c4"),
    "texting": ("c1", "c3"),
    "drinking": ("c6",),
    "hair and make-up": ("c8",),
    "radio, reaching, talking": ("c5", "c7", "c9"),
}


def general_model():
    return load_general_model(default_folder()) or sys.exit(
        "run vehicle-agent models --distraction"
    )


class Camera:
    """Crops a run of stills as if they were a video."""

    runners = {}

    def __init__(self):
        if not self.runners:
            self.runners |= {name: OnnxRunner(graph) for name, graph in face_graphs().items()}
        self.tracker = FaceTracker(self.runners, lambda _, runner: runner)
        self.crop, self.t = DriverCrop(), 0.0

    def __call__(self, file):
        picture = Picture.from_rgb(np.array(Image.open(file).convert("RGB")))
        self.t += 0.2
        self.tracker.track(self.t, picture)
        mesh = self.tracker.mesh
        self.crop.follow(self.t, picture, mesh and head_of(mesh), self.tracker.seats.passengers)
        return self.crop.cut(picture, 2 * SIDE)


def state_farm_crops(wanted=lambda row: True, alone=False):
    """Each row of the list with its crop. A row's `tuning` says if its subject chose the limits."""
    with zipfile.ZipFile(data_folder() / "statefarm_480x360.zip") as archive:
        rows = list(csv.DictReader(io.TextIOWrapper(archive.open("driver_imgs_list.csv"))))
        tuning = sorted({row["subject"] for row in rows})[::2]
        rows = filter(wanted, (row | {"tuning": row["subject"] in tuning} for row in rows))
        for _, own in groupby(rows, lambda row: row["img" if alone else "subject"]):
            camera = Camera()
            for row in own:
                yield row, camera(archive.open(f"imgs/train/{row['classname']}/{row['img']}"))


def shares(group, names):
    counts = Counter("phone" if name in PHONE else name for name in names)
    row = {"pictures": group, "count": len(names)}
    return row | {n: counts[n] / len(names) for n in ("phone", "drinking", "eating", "smoking")}


def show_state_farm(answers):
    groups = {g: [name for label, name in answers if label in GROUPS[g]] for g in GROUPS}
    print_table([shares(group, names) for group, names in groups.items() if names])


def state_farm(alone=False):
    """With `alone`, the tracker starts afresh on each picture."""
    labels = GROUPS["safe"] + GROUPS["phone"] if alone else [f"c{n}" for n in range(10)]
    crops = state_farm_crops(lambda row: not row["tuning"] and row["classname"] in labels, alone)
    model = general_model()
    show_state_farm([(row["classname"], model.judge(model.embed(rgb)).name) for row, rgb in crops])


def yawns():
    model = general_model()
    with zipfile.ZipFile(data_folder() / "yawn_stills.zip") as archive:
        files = [archive.open(name) for name in archive.namelist() if name.endswith(".jpg")]
        names = [model.judge(model.embed(Camera()(file))).name for file in files]
    print_table([shares("yawning or not", names)])


def cabins():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        out, speed = Path(scratch), Path(scratch) / "speed.csv"
        speed.write_text("t,speed_kmh\n" + "".join(f"{t / 2},80\n" for t in range(120)))
        for clip in csv.DictReader((data_folder() / "cabins/labels.csv").open()):
            agent("replay", data_folder() / "cabins" / clip["name"], "--can", speed, "--out", out)
            warned = [
                a["t"] for a in json_lines(out / "alerts.jsonl") if a["kind"] == "distraction"
            ]
            seen = [" ".join(map(str, a.values())) for a in json_lines(out / "activities.jsonl")]
            rows.append({"clip": clip["name"], "warned at": str(warned), "saw": ", ".join(seen)})
    print_table(rows)


def live(seconds=60):
    """A real driver who talks and moves throughout, and then one who makes a call."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, clips = Path(scratch), data_folder() / "cabins"
        size = "scale=1280:720,setsar=1,fps=30"
        ffmpeg(
            *("-i", clips / "laughs.avi", "-i", clips / "phones_day.mp4", "-filter_complex"),
            *(f"[0:v]{size}[a];[1:v]{size}[b];[a][b]concat", "-an", "-preset", "veryfast"),
            folder / "cabin.mp4",
        )
        unit = Unit(folder, cabin={"source": folder / "cabin.mp4"}).start()
        try:
            eventually(lambda: unit.prediction()["t"] > 3)
            process = psutil.Process(unit.process.pid)
            process.cpu_percent()
            time.sleep(seconds)
            cpu_percent, state = process.cpu_percent(), unit.state()
            status = Path(f"/proc/{process.pid}/status").read_text()
        finally:
            unit.stop()
        predictions, alerts = unit.recorded("predictions"), unit.recorded("alerts")
    figures = {
        "share of one core, %": cpu_percent,
        "most memory, MB": int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6,
        "missed seconds": predictions[-1]["t"] - len(predictions),
        "frame to alert, p99 ms": state["latency_ms"]["p99"],
        "phone warnings": sum(each["kind"] == "distraction" for each in alerts),
        "work shed at the end": state["shed"],
    }
    print_table([{"figure": name, "value": value} for name, value in figures.items()])


PARTS = {
    "state-farm": state_farm,
    "alone": lambda: state_farm(alone=True),
    "cabins": cabins,
    "yawns": yawns,
    "live": live,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
