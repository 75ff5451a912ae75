"""The small network that the general model teaches, and the pictures that it learns from."""

import os
import shutil
from contextlib import closing

import numpy as np
import pytest
from scipy.special import softmax

from cloud_aggregator.fleet.store import TaskStore
from driver_models.activity.classifier import Classifier
from driver_models.activity.ridge import fit_head
from driver_models.activity.student import CLASSES, features_of, logits_of, untrained_student
from driver_models.datasets.activities import SAFE
from driver_models.datasets.image_store import ImageStore
from driver_models.datasets.images import VEHICLE_SIZE, ImageSet, shrunk
from driver_models.federated.rounds import Federation, Round, play_round
from driver_models.tasks.activity.task import TASK
from driver_models.weights import decode_weights
from foreglance.errors import InputError
from tests.support.fleet import RealFleet
from tests.support.programs import eventually
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.distraction.general import Sighting
from vehicle_agent.live.config import Config
from vehicle_agent.perception.activity import ActivityReader
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.serving.policies import policies_of
from vehicle_agent.serving.profile import profile_of
from vehicle_agent.synthetic.activities import render_activity
from vehicle_agent.synthetic.driver import Pose, Seat

ACTS = dict(
    zip(CLASSES, ("normal_driving", "drinking", "phone_call_left", "texting_right"), strict=True)
)


def images(labels):
    pixels = np.random.default_rng(len(labels)).integers(256, size=(len(labels), 60, 80, 3))
    names = np.full(len(labels), "")
    return ImageSet(pixels.astype(np.uint8), np.array(labels), names, names, CLASSES)


@pytest.fixture(scope="module")
def untrained():
    return untrained_student("")


def acted(subject, names, each=20):
    """A rendered driver's crops, a run of each activity, with the student's names for them."""
    random, pixels = np.random.default_rng(subject), []
    for name in np.repeat(names, each):
        seat = Seat(*random.normal((0.5, 0.4, 0.3), 0.01).tolist())
        rgb = render_activity(160, 120, seat, Pose(random.normal(0, 8)), ACTS[name])
        pixels.append(shrunk(rgb, VEHICLE_SIZE))
    labels = np.repeat([CLASSES.index(name) for name in names], each)
    return ImageSet(np.stack(pixels), labels, labels.astype(str), labels.astype(str), CLASSES)


def test_the_untrained_student_is_the_same_everywhere_and_is_sure_of_nothing(untrained):
    assert untrained.id == untrained_student("").id
    assert Classifier(untrained)(images([0]).pixels[0]) == pytest.approx([0.25] * 4)


def test_a_unit_has_a_student_only_if_it_may_keep_pictures(tmp_path):
    plain = {"cabin": {"source": "csi:0"}, "face_networks": tmp_path}
    assert "activity" not in policies_of(Config(**plain))
    policy = policies_of(Config(**plain, distraction={"keep_images": True}))["activity"]
    assert policy.configured == GeneralFolder(tmp_path).student


def test_a_driver_learns_from_the_fleet_a_distraction_that_they_have_never_shown(untrained):
    plan, first, _ = TASK.first_model(untrained)
    strategy, calls = TASK.strategy(plan), acted(2, ["phoning"])
    vehicles = {"a": acted(0, [SAFE, "phoning"]), "b": acted(1, [SAFE, "texting"])}

    def own_network(state, number):
        trained = strategy.fit(plan, vehicles["b"], state, Round(number, "b", number > 1))
        assert len(trained.upload) < 40 * 1000  # features, logits and labels, and no weights
        return trained.personal.weights

    alone = own_network(Federation(first), 1)
    taught = own_network(play_round(strategy, plan, Federation(first), vehicles, 1), 2)
    by_alone, by_taught = (Classifier(TASK.bundle(plan, w)).over(calls) for w in (alone, taught))
    assert not (by_alone.argmax(axis=1) == calls.labels).any()
    assert (by_taught.argmax(axis=1) == calls.labels).mean() > 0.9
    fitted = softmax(logits_of(taught, features_of(taught, calls.pixels)), axis=1)
    assert by_taught == pytest.approx(fitted, abs=1e-3)  # the graph runs what was fitted


def test_self_taught_rounds_on_mosquitto_end_in_a_takeover(untrained, tmp_path):
    models = shutil.copytree(os.environ["FOREGLANCE_MODELS"], tmp_path / "models")
    untrained.save(GeneralFolder(models).student)
    settings = {"keep_images": True, "general_model": False}
    with closing(RealFleet(tmp_path)) as fleet:
        for subject, name in enumerate("ab"):
            unit = fleet.add_unit(name, [], face_networks=models, distraction=settings)
            pictures = acted(subject, CLASSES)
            folder = profile_of(unit.folder / "state", "default", "activity").folder
            TASK.store(folder).keep(pictures[np.arange(80).reshape(4, -1).T.ravel()], most=100)
            unit.start()
        fleet.serve("--quorum=2", "--min-clips=20", "--self-taught")
        store = TaskStore(fleet.db, "activity")
        eventually(store.announcement)
        approved = eventually(lambda: store.current().approved, 120)
        eventually(lambda: all("takes over" in unit.output for unit in fleet.units.values()))
        weights = decode_weights(store.weights(approved.version))
    bundle = TASK.bundle(TASK.plan_from(untrained), weights)
    assert Classifier(bundle).tally(acted(2, CLASSES)).confusion.trace() > 0.9 * 80


def test_a_full_store_keeps_its_quota_and_its_rare_classes(tmp_path):
    store = ImageStore(tmp_path / "images.safetensors")
    store.keep(images([2] * 5 + [0] * 30), most=20)
    store.keep(images([0] * 40 + [3] * 4), most=20)
    assert np.bincount(store.read().labels).tolist() == [11, 0, 5, 4]
    assert (store.count(), store.census().newest) == (20, 79)
    with pytest.raises(InputError, match="self-labelled"):
        store.add(images([0]))


class Teacher:
    """Stands in for the general model, and says what it is told to."""

    def __init__(self):
        self.asked, self.answer = 0, Sighting("safe_driving", "none")

    def embed(self, _):
        self.asked += 1

    def judge(self, *_):
        return self.answer


def test_a_student_takes_over_only_once_proven_and_only_until_it_misses(untrained):
    teacher, random, clock = Teacher(), np.random.default_rng(0), iter(np.arange(0, 99, 0.2))
    reader = ActivityReader(untrained, general=teacher)
    student = reader.classifier

    def says(label):
        student.maps = lambda _: 9 * np.eye(4, dtype=np.float32)[label, :, None, None]

    def questions(seconds):
        before = teacher.asked
        for _ in range(5 * seconds):
            blocks = random.integers(256, size=(8, 8, 3), dtype=np.uint8)
            reader.show(next(clock), Picture.from_rgb(blocks.repeat(8, 0).repeat(8, 1)))
            reader.read()
        return teacher.asked - before

    says(0)
    reader.takeover.examine(student, images([0] * 50))  # it has met no distraction
    assert questions(6) == 10
    reader.takeover.examine(student, images([2] * 10))  # it calls them all safe
    assert questions(6) == 10
    says(2)
    reader.takeover.examine(student, images([2] * 10))
    says(0)
    assert questions(6) == 3
    teacher.answer = Sighting("phoning", "serious")
    questions(2)
    assert reader.take().name == "phoning"
    teacher.answer = Sighting("safe_driving", "none")
    questions(6)
    assert questions(6) == 10


def test_a_ridge_head_finds_the_cell_that_tells_the_classes_apart():
    random, labels = np.random.default_rng(0), np.arange(300) % 3
    features = random.normal(5, 1, (300, 4, 8)).astype(np.float32)
    features[np.arange(300), 2, labels] += 6
    (head,), bias = fit_head([features[:240].copy()], [1], np.eye(3)[labels[:240]], 0.5)
    logits = np.einsum("npc,pck->nk", features[240:], head) + bias
    assert (logits.argmax(axis=1) == labels[240:]).all()
