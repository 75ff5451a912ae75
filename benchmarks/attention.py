"""Sleep and looking away, on real people: what is caught, and what sounds falsely.

python -m benchmarks.attention [PART...], of cabins, closures, blinks, yawns, zones,
false_warnings and drowsiness.
"""

import re
import sys
import zipfile
from collections import Counter, defaultdict
from functools import cache

import cv2
import numpy as np

from benchmarks.attention_tracks import assess, drowsiness, false_warnings, rows_of
from benchmarks.common import data_folder
from driver_models.features.extractor import FeatureExtractor
from driver_models.features.observations import RoadContext
from foreglance.console import print_table
from foreglance_export.runner import load_on_cpu
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.yawns import GAPING, WIDE_MOUTH
from vehicle_agent.alerts.zones import zone_of
from vehicle_agent.drives.footage import perceive_footage
from vehicle_agent.perception.face_networks import face_graphs
from vehicle_agent.perception.perceiver import Perceiver
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.sensors.vehicle import Reading
from vehicle_agent.sensors.video import VideoFile

LAST_TUNING_PERSON = 10  # of ZJU's; settings were chosen on people up to this number
BLINK_SLACK_S = 0.1
_graphs, _load = cache(face_graphs), cache(load_on_cpu)


def watch(video):
    perceiver = Perceiver(FaceTracker(_graphs(), _load))
    speed = [Reading(0, "speed_kmh", 80.0, 3600)]
    return assess(perceive_footage(perceiver, VideoFile(video, threads=1), speed))


def face_in(jpeg):
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    return FaceTracker(_graphs(), _load).track(0, Picture.from_rgb(image[..., ::-1].copy()))


def people_of(video):
    return "tuned on" if int(video.name[:6]) <= LAST_TUNING_PERSON else "held out"


def cabins():
    folder = data_folder() / "cabins"
    for row in rows_of(folder / "labels.csv"):
        if (expect := row["expect"]) == "distraction":
            continue  # benchmarks.distraction has the calls
        warnings, episodes = watch(folder / row["name"])
        kinds, yawns = [each.kind for each in warnings], [e for e in episodes if e.kind == "yawn"]
        right = {"nothing": not (kinds or yawns), "yawn": bool(yawns and not kinds)}
        yield {
            "clip": row["name"],
            "expect": expect,
            "warnings": ", ".join(f"{each.kind} {each.t:.1f}" for each in warnings),
            "yawns": len(yawns),
            "right": right.get(expect, expect in kinds),
        }


def closures():
    counts = defaultdict(Counter)
    for video in sorted((data_folder() / "blinks/long").glob("*.mp4")):
        warnings, _ = watch(video)
        counts[people_of(video)].update(
            closures=1,
            eyes_closed=any(each.kind == "eyes_closed" and 6 < each.t < 10.2 for each in warnings),
            outside_the_closure=sum(not 6 < each.t < 10.2 for each in warnings),
        )
    return [{"people": people, **count} for people, count in counts.items()]


def blinks():
    tagged, counts = defaultdict(list), defaultdict(Counter)
    for row in rows_of(data_folder() / "blinks/blinks.csv"):
        span = float(row["start_s"]) - BLINK_SLACK_S, float(row["end_s"]) + BLINK_SLACK_S
        tagged[row["clip"].removesuffix(".mp4")].append(span)
    for video in sorted((data_folder() / "blinks").glob("*.mp4")):
        warnings, episodes = watch(video)
        unmatched = [each for each in episodes if each.kind == "blink"]
        count = counts[people_of(video)]
        count.update(tagged=len(tagged[video.stem]), found=len(unmatched), sounded=len(warnings))
        for start, end in tagged[video.stem]:
            if matches := [each for each in unmatched if each.start <= end and each.end >= start]:
                unmatched.remove(matches[0])
                count["matched"] += 1
    for people, count in counts.items():
        recall, precision = count["matched"] / count["tagged"], count["matched"] / count["found"]
        yield {"people": people, **count, "recall": recall, "precision": precision}


def yawns():
    """A wide mouth excuses shut eyes, and a gape that lasts is a yawn."""
    with zipfile.ZipFile(data_folder() / "yawn_stills.zip") as archive:
        for label in ("yawn", "no-yawn"):
            names = [n for n in archive.namelist() if n.startswith(label) and n.endswith(".jpg")]
            faces = [face_in(archive.read(name)) for name in names]
            mouths = np.array([(face and face.mouth_openness) or 0 for face in faces])
            wide, gaping = (int(sum(mouths > limit)) for limit in (WIDE_MOUTH, GAPING))
            yield {"label": label, "pictures": len(names), "wide": wide, "gaping": gaping}


def zones():
    """Each of Pointing'04's people is calibrated on their level picture, then shown the others."""
    faces, looks = {}, defaultdict(list)
    markers = (0, 0), (0, 15), (-15, 0), (15, 0), (-15, 30), (-30, 0), (0, 45), (0, 60), (-60, 0)
    with zipfile.ZipFile(data_folder() / "head_pose.zip") as archive:
        for name in archive.namelist():
            found = re.search(r"(\w+)/\w+([+-]\d+)([+-]\d+)\.jpg", name)
            if found and (int(found[2]), abs(int(found[3]))) in markers:
                faces[found[1], int(found[2]), int(found[3])] = face_in(archive.read(name))
    for (person, tilt, pan), face in faces.items():
        extractor = FeatureExtractor()
        for index, shown in enumerate([faces[person, 0, 0]] * 25 + [face]):
            extractor.see(index / 25, shown)
            extractor.tick((index + 1) / 25, RoadContext())
        if extractor.look:
            looks[tilt, abs(pan)].append(extractor.look)
    for tilt, pan in markers[1:]:
        seen = looks[tilt, pan]
        pitches = [look.gaze_pitch_deg or look.head_pitch_deg for look in seen]
        off_road = sum(zone_of(look, WarningSettings(), 80, 0) != "road" for look in seen)
        yield {
            "marker": f"{tilt}° up, {pan}° aside",
            "pictures": len(seen),
            "pitch_deg": round(float(np.median(pitches))),
            "off_road": off_road,
        }


if __name__ == "__main__":
    parts = {
        f.__name__: f for f in (cabins, closures, blinks, yawns, zones, false_warnings, drowsiness)
    }
    for name in sys.argv[1:] or parts:
        print(f"\n{name}")
        print_table(list(parts[name]()))
