"""The face path, a prediction, a replay and a CAN log, each beside its peer in the same run."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks import inputs
from benchmarks.common import cost_of, data_folder, peer_python, show_comparison
from driver_models.bundle import STARTER, Bundle
from driver_models.features.names import FEATURES
from driver_models.intention.architecture import PRESETS
from driver_models.intention.mtsct import MTSCT
from driver_models.intention.predictor import Predictor
from foreglance_export.runner import load_on_cpu
from tests.support.programs import ffmpeg
from vehicle_agent.perception.face_networks import face_graphs
from vehicle_agent.perception.lanes import Lanes
from vehicle_agent.perception.perceiver import Perceiver
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.sensors.video import VideoFile
from vehicle_agent.tick import tick_after

PEER = peer_python("mediapipe"), "-m", "benchmarks.mediapipe_peer"


def our_landmarks(video):
    """Every frame gets a tick, as the peer reads every frame."""
    frames, meshes, load = list(VideoFile(video)), [], cache(load_on_cpu)
    blank = Picture.from_rgb(np.zeros((64, 64, 3), np.uint8))
    FaceTracker(face_graphs(), load).track(0, blank)  # the peer starts with a blank frame too
    perceiver, vehicle, lanes = (
        Perceiver(FaceTracker(face_graphs(), load)),
        VehicleState(80),
        Lanes(),
    )
    started = time.process_time()
    for t, picture in frames:
        perceiver.see(t, picture)
        perceiver.tick(tick_after(t), vehicle, lanes)
        meshes.append(perceiver.tracker.mesh)
    cpu_s = time.process_time() - started
    points = [mesh.points[:, :2] if mesh else np.full((468, 2), np.nan) for mesh in meshes]
    return cpu_s, np.array(points), (picture.width, picture.height)


def face_path(video, scratch, repeats=3):
    ours_s, theirs_s = [], []
    for _ in range(repeats):
        subprocess.run(
            [*PEER, "landmarks", video, scratch / "peer.npz"], capture_output=True, check=True
        )
        cpu_s, ours, size = our_landmarks(video)
        with np.load(scratch / "peer.npz") as peer:
            theirs = peer["points"] * size  # as shown: some videos' pixels are not square
            ours_s, theirs_s = [*ours_s, cpu_s], [*theirs_s, peer["cpu_s"]]
    eye_distance = np.linalg.norm(theirs[:, 33] - theirs[:, 263], axis=1)
    error = 100 * np.linalg.norm(ours - theirs, axis=2).mean(axis=1) / eye_distance
    return {
        "video": video.name,
        "ms": 1000 * np.median(ours_s) / len(ours),
        "peer_ms": 1000 * np.median(theirs_s) / len(ours),
        "ratio": np.median(theirs_s) / np.median(ours_s),
        "found": np.isfinite(ours[:, 0, 0]).mean(),
        "peer_found": np.isfinite(theirs[:, 0, 0]).mean(),
        "error_%": np.nanmean(error),
        "median_%": np.nanmedian(error),
    }


def prediction():
    torch.set_num_threads(1)
    window = np.ones((150, len(FEATURES)), np.float32)
    predictor, paper = Predictor(Bundle.load(STARTER)), MTSCT(PRESETS["paper"]).eval()
    with torch.inference_mode():
        calls = lambda: predictor(window), lambda: paper(torch.from_numpy(window)[None]).softmax(2)
        ours, theirs = (np.median(timeit.repeat(call, number=100, repeat=9)) * 10 for call in calls)
    return {
        "model": "starter",
        "prediction_ms": ours,
        "paper_eager_ms": theirs,
        "ratio": theirs / ours,
    }


def whole_replay(video, scratch):
    can = data_folder() / "can"
    options = (
        "--can",
        can / "toyota_rav4.log.gz",
        "--dbc",
        can / "toyota_2024.dbc",
        "--speed",
        "SPEED.SPEED",
    )
    ours = cost_of(
        sys.executable, "-m", "vehicle_agent", "replay", video, *options, "--out", scratch / "out"
    )
    theirs = cost_of(*PEER, "replay", video)
    return {
        "video": video.name,
        "s": ours.wall_s,
        "peer_s": theirs.wall_s,
        "ratio": theirs.wall_s / ours.wall_s,
        "peak_mb": ours.peak_mb,
        "peer_mb": theirs.peak_mb,
    }


def can_log(name, source, suffix, scratch):
    """With the older Toyota DBC, as cantools refuses the newer."""
    dbc, log = data_folder() / "can/toyota_2022.dbc", scratch / f"drive{suffix}"
    log.symlink_to(source)
    ours = cost_of(
        sys.executable, "-m", "vehicle_agent", "signals", log, "--vehicle=toyota", "--dbc", dbc
    )
    theirs = cost_of(sys.executable, "-m", "benchmarks.can_peer", log, dbc)
    return {
        "log": name,
        "s": ours.wall_s,
        "peer_s": theirs.wall_s,
        "ratio": theirs.wall_s / ours.wall_s,
    }


def main(scratch):
    os.environ["FOREGLANCE_MODELS"] = str(inputs.face_networks())
    videos = data_folder() / "video"
    turns, still = videos / "face_turns_and_nods.mp4", videos / "face_still_eyes_close.mp4"
    longer, larger = scratch / "ten_times_as_long.mp4", scratch / "1080p_30fps.mp4"
    ffmpeg("-stream_loop", 9, "-i", turns, "-c", "copy", longer)
    widen = "-vf", "scale=-2:1080,pad=1920:1080:900:0,fps=30", "-preset", "veryfast"
    ffmpeg("-stream_loop", 1, "-i", still, *widen, larger)
    faces = [face_path(each, scratch) for each in (still, turns, videos / "face_turns_small.gif")]
    cabins = sorted(each for each in (data_folder() / "cabins").iterdir() if each.suffix != ".csv")
    faces += [face_path(each, scratch, repeats=1) for each in cabins]
    show_comparison("Frame to features", "MediaPipe", faces)
    show_comparison("A prediction", "the paper preset in PyTorch", [prediction()])
    replays = [whole_replay(video, scratch) for video in (turns, longer, larger)]
    show_comparison("A replay", "OpenCV, MediaPipe and PyTorch", replays)
    logs = [
        can_log(f"{kind}, 100 MB", inputs.can_log(kind, 100), suffix, scratch)
        for kind, suffix in (("candump", ".log"), ("asc", ".asc"), ("trc", ".trc"))
    ]
    logs.append(can_log("blf, 2 million frames", inputs.blf_log(2_000_000), ".blf", scratch))
    show_comparison("A CAN log", "python-can and cantools", logs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
