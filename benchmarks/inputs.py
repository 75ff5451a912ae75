"""Inputs of any size: real recordings played over and over, and synthetic maps, stores and fleets.

Each is made once, and kept in out/bench-inputs.
"""

import gzip
import shutil
import time
import zipfile
from dataclasses import replace
from functools import cache, wraps
from itertools import count, cycle, islice
from pathlib import Path

import can
import numpy as np
import osmium

from benchmarks.common import cost_of, data_folder, program
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.schema import vehicles
from driver_models.datasets.clip_store import ClipStore
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.intention.predictor import Predictor
from tests.support.fleet import InProcessFleet
from tests.support.models import copy_face_networks
from tests.support.programs import ffmpeg
from vehicle_agent.advisor import Advisor
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.synthetic.footage import write_video
from vehicle_agent.synthetic.script import DEMO

FOLDER = Path("out/bench-inputs").resolve()


def kept(suffix=""):
    def decorate(make):
        @wraps(make)
        def path_of(*sizes):
            path = FOLDER / "-".join([make.__name__, *map(str, sizes)]) / f"input{suffix}"
            if not path.parent.exists():
                shutil.rmtree(draft := FOLDER / f"draft-{make.__name__}", ignore_errors=True)
                draft.mkdir(parents=True)
                make(draft / path.name, *sizes)
                draft.rename(path.parent)
            return path

        return path_of

    return decorate


@kept()
def face_networks(path):
    copy_face_networks(path)


@kept()
def general_model(path):
    GeneralFolder(path).prepare()


@kept(".mp4")
def video_of_height(path, height):
    """Sixteen seconds of a real face that turns and nods, at 30 frames a second."""
    scale = f"scale=-2:{height},pad={height * 16 // 18 * 2}:{height}:{height // 2}:0,fps=30"
    source = data_folder() / "video/face_turns_and_nods.mp4"
    ffmpeg("-i", source, "-vf", scale, "-preset", "superfast", path)


@kept(".mp4")
def video_of_minutes(path, minutes):
    ffmpeg("-stream_loop", -1, "-i", video_of_height(480), "-c", "copy", "-t", 60 * minutes, path)


def _rav4_frames():
    """Time, bus, id and data, without end."""
    with gzip.open(data_folder() / "can/toyota_rav4.log.gz", "rt") as log:
        rows = [line.strip().replace("#", " ").split(" ") for line in log]
    times = [float(row[0].strip("()")) for row in rows]
    frames = [(t - times[0], *row[1:]) for t, row in zip(times, rows, strict=True)]
    for start in count(0, frames[-1][0] + 0.01):
        yield from ((start + t, *rest) for t, *rest in frames)


@cache
def _spaced(data, separator):
    return f"{len(data) // 2}{separator}{bytes.fromhex(data).hex(separator).upper()}"


_LINES = {
    "candump": lambda t, bus, id_, data: f"({1.7e9 + t:.6f}) {bus} {id_}#{data}\n",
    "asc": lambda t, _, id_, data: f"{t:11.6f} 1  {id_:<15} Rx   d {_spaced(data, ' ')}\n",
    "trc": lambda t, _, id_, data: (
        f"      1 {t * 1000:13.3f} DT 1 {id_:0>4} Rx - {_spaced(data, ' ')}\n"
    ),
    "savvycan": lambda t, _, id_, data: (
        f"{t * 1e6:.0f},{id_:0>8},false,Rx,0,{_spaced(data, ',')}\n"
    ),
}
_HEADERS = {
    "asc": "base hex  timestamps absolute\n\n",
    "trc": ";$FILEVERSION=2.1\n;$COLUMNS=N,O,T,B,I,d,R,L,D\n",
    "savvycan": "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n",
}


@kept(".log")
def can_log(path, kind, megabytes):
    """The RAV4's bus."""
    frames = _rav4_frames()
    with path.open("w") as log:
        log.write(_HEADERS.get(kind, ""))
        while log.tell() < megabytes * 1e6:
            log.writelines(_LINES[kind](*frame) for frame in islice(frames, 10_000))


@kept(".blf")
def blf_log(path, frames):
    with can.Logger(path) as log:
        for t, _, id_, data in islice(_rav4_frames(), frames):
            log(can.Message(1.7e9 + t, int(id_, 16), False, data=bytes.fromhex(data)))


@kept(".csv")
def speed_csv(path, rows):
    path.write_text(
        "time_s,speed_kmh\n" + "".join(f"{k / 10},{k % 1300 / 10}\n" for k in range(rows))
    )


@kept(".dbc")
def large_dbc(path, signals):
    """The RAV4's, after as many made-up signals."""
    with path.open("w") as dbc:
        for number in range(signals):
            dbc.write(f"\nBO_ {2**31 + number} MESSAGE_{number}: 8 ECU\n" * (number % 8 == 0))
            dbc.write(f' SG_ SIGNAL_{number} : {number % 8 * 8}|8@1+ (0.5,0) [0|127] "" ECU\n')
        dbc.write((data_folder() / "can/toyota_2024.dbc").read_text())


@kept(".osm.pbf")
def street_map(path, nodes):
    """A square town around 50°N 8°E, with a node every 20 m and a crossing at every fifth."""
    ids = np.arange(1, int(nodes**0.5) ** 2 + 1).reshape(int(nodes**0.5), -1)
    with osmium.SimpleWriter(path) as writer:
        for (row, column), id_ in np.ndenumerate(ids):
            place = 8 + column * 0.00028, 50 + row * 0.00018
            writer.add_node(osmium.osm.mutable.Node(id=int(id_), location=place))
        streets = (*ids[::5], *ids.T[::5])
        ways = (street[k : k + 11] for street in streets for k in range(0, len(street) - 1, 10))
        for id_, way in enumerate(ways, 1):
            tags = {"highway": "residential"}
            writer.add_way(osmium.osm.mutable.Way(id=id_, nodes=way.tolist(), tags=tags))


@kept(".csv")
def position_csv(path):
    rows = (f"{t},36,{50 + t * 0.00009},8\n" for t in range(20))
    path.write_text("t,speed_kmh,latitude_deg,longitude_deg\n" + "".join(rows))


@kept(".mp4")
def demo_video(path):
    write_video(DEMO, path, (320, 240))


@kept()
def recorded_drive(path, minutes):
    """The demo's minute, with its six alerts, over and over."""
    outcomes = list(replay_footage(Footage(demo_video())).outcomes)
    advisor = Advisor(Predictor(outcomes[0].bundle))
    recorder, indices = Recorder(path.parent, 2**40, "default"), count(1)
    ticks = [replace(each.tick, vehicle=DEMO.vehicle(each.tick.t)) for each in outcomes]
    for _ in range(minutes):
        recorder.write([advisor.step(replace(tick, index=next(indices))) for tick in ticks])
    recorder.segment.parent.rename(path)


@kept()
def clip_store(path, clips):
    """A unit's store is full at 1,600."""
    store, each = ClipStore(path), cycle(synthetic_clips("a", Habits(35, 8), 140, 0))
    for number, clip in enumerate(islice(each, clips), 1):
        store.write(number, clip.label, clip.features, recording=str(number // 10))


@kept(".zip")
def state_farm(path, images):
    with zipfile.ZipFile(data_folder() / "statefarm_80x60.zip") as whole:
        names = [name for name in whole.namelist() if name.endswith(".jpg")]
        with zipfile.ZipFile(path, "w") as part:
            for index in np.linspace(0, len(names) - 1, images, dtype=int):
                part.writestr(names[index], whole.read(names[index]))


@kept()
def annotated_video(path, minutes):
    path.mkdir()
    shutil.copy(video_of_minutes(minutes), path / "drive.mp4")
    rows = (f"drive.mp4,{t},{t + 9},{t // 10 % 4}\n" for t in range(0, 60 * minutes, 10))
    (path / "labels.csv").write_text("filename,start,end,label\n" + "".join(rows))


@kept(".txt")
def submission(path, minutes):
    path.write_text("".join(f"1 {t // 10 % 4} {t} {t + 9}\n" for t in range(0, 60 * minutes, 10)))


@kept()
def activity_model(path):
    cost_of(program("cloud-aggregator"), "train", state_farm(1800), "--epochs=1", "--out", path)


@kept()
def fleet(path, size):
    """So many rounds, played by three vehicles, and then so many vehicles."""
    played = InProcessFleet(path, Rules(1, 3, repeat_rounds=size), dict.fromkeys("abc", 1e-5))
    for number in range(1, size + 1):
        played.until_round(number)
    for number in range(size - 3):
        played.db.run(vehicles.insert(), name=f"van-{number}", seen=time.time())
    played.db.close()
