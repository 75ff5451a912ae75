"""The demo's units: their synthetic data, and their scores before and after."""

import json
from pathlib import Path

import numpy as np

from cloud_aggregator.central_activity import train_activity
from cloud_aggregator.demo.processes import agent_output
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.enrolment import enroll
from driver_models.activity.architecture import ActivityArchitecture
from driver_models.activity.bundle import ActivityBundle
from driver_models.activity.classifier import Classifier, accuracy_of
from driver_models.bundle import STARTER, Bundle
from driver_models.datasets.clip_store import ClipStore
from driver_models.datasets.image_folders import read_images
from driver_models.datasets.image_store import ImageStore, split_held_out
from driver_models.datasets.images import VEHICLE_SIZE
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.intention.predictor import Predictor

DRIVERS = {
    "subtle": Habits(check_deg=12, idle_deg=2),
    "restless": Habits(check_deg=60, idle_deg=30),
    "quick": Habits(check_deg=25, idle_deg=8, check_s=0.2),
    "thorough": Habits(check_deg=40, idle_deg=18, check_s=2.2),
}
DRIVING = "driving"  # the unit that only receives models, and raises warnings
ACTIVITY_MODEL, CONFIG = "activity-model", "agent.toml"
_CLIPS, _STRANGERS, _FIRST_EPOCHS = 140, 2, 12
_CLIP_STORE, _IMAGE_STORE = "drivers/default/clips", "drivers/default/activity/images.safetensors"
_SETTINGS = f"""\
state_dir = "."
fleet = "link.toml"
activity.model = "../{ACTIVITY_MODEL}"
alerts.sound = false
page.enabled = false
"""
# A unit stops training when its frames run late, as they do with several cameras on one machine.
_PARKED = 'cabin.source = "no-camera"\n'
_DRIVES = 'cabin.source = "synthetic:"\nlearning.enabled = false\n'


def set_up_units(db: Database, out: Path) -> None:
    """Each gets a folder in `out`. The first activity model is trained on other subjects."""
    agent_output("extract", f"synthetic:0-{len(DRIVERS) + _STRANGERS - 1}", f"--out={out}/images")
    images = read_images(out / "images", VEHICLE_SIZE)
    subjects = images.subjects.astype(int)
    strangers = images[np.greater_equal(subjects, len(DRIVERS))]
    architecture = ActivityArchitecture(classes=images.classes)
    first = train_activity(strangers, architecture, _FIRST_EPOCHS, distil=False, held_out=0, seed=0)
    first.save(out / ACTIVITY_MODEL)
    for number, (name, habits) in enumerate(DRIVERS.items()):
        enroll(db, name, out / name)
        (out / name / CONFIG).write_text(_SETTINGS + _PARKED)
        clips = ClipStore(out / name / _CLIP_STORE)
        for clip in synthetic_clips(name, habits, _CLIPS, seed=number):
            clips.add(clip.label, clip.features)
        ImageStore(out / name / _IMAGE_STORE).add(images[subjects == number])
    enroll(db, DRIVING, out / DRIVING)
    (out / DRIVING / CONFIG).write_text(_SETTINGS + _DRIVES)


def scores_of(driver: str, out: Path) -> dict[str, object]:
    """On fresh clips, and on the images that the unit held out."""
    listed = json.loads(agent_output("models", "--json", f"--config={out / driver / CONFIG}"))
    folders = {row["model"]: Path(row["folder"]) for row in listed}
    _, images = split_held_out(ImageStore(out / driver / _IMAGE_STORE).read())
    seen_before, seen_after = (
        accuracy_of(Classifier(ActivityBundle.load(folder)).over(images), images).accuracy
        for folder in (out / ACTIVITY_MODEL, folders["activity"])
    )
    clips = synthetic_clips(driver, DRIVERS[driver], _CLIPS, seed=99)
    before, after = (
        Predictor(Bundle.load(folder)).tally(clips).scores()
        for folder in (STARTER, folders["live"])
    )
    return {
        "synthetic_driver": driver,
        "f1_before": before.f1,
        "f1_after": after.f1,
        "straight_alarmed_before": before.straight_alarmed,
        "straight_alarmed_after": after.straight_alarmed,
        "activity_before": seen_before,
        "activity_after": seen_after,
    }
