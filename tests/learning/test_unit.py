"""What a unit runs, and what it does when its learning files are lost or damaged."""

import json
import time
from contextlib import closing

import numpy as np
import pytest

from cloud_aggregator.fleet.status import fleet_status
from driver_models.bundle import STARTER, Bundle
from driver_models.features.names import FEATURES
from driver_models.federated.plan import Plan
from driver_models.provenance import FLEET_DATA
from driver_models.weights import decode_weights
from fleet_link.messages import Blob, Counts, Update
from tests.support.fleet import RealFleet
from tests.support.programs import agent, eventually
from tests.support.unit import Unit
from vehicle_agent.drivers.erasure import erase_records
from vehicle_agent.live.config import Config, LearningConfig, load_config
from vehicle_agent.live.health import Health
from vehicle_agent.serving import slot
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.policies import policies_on_disk
from vehicle_agent.serving.profile import DriverProfile, Learned, profile_of
from vehicle_agent.serving.slot import ModelSlot
from vehicle_agent.training.lineage import kept_alone
from vehicle_agent.training.schedule import Schedule

NO_CAMERA = {"source": "absent"}
DAMAGE = {"empty": lambda size: b"", "NUL": lambda size: bytes(size)}


def variant(shift, own_data=False):
    """The starter with another id, and perhaps as if the fleet's own drives had taught it."""
    starter = Bundle.load(STARTER)
    plan, weights = Plan.continuing(starter.manifest), decode_weights(starter.weights)
    plan = plan.model_copy(update={"training_data": (FLEET_DATA,)} if own_data else {})
    return Bundle.of(plan.manifest, weights | {"head.bias": weights["head.bias"] + shift})


def having_learned(profile, *bundles):
    for bundle in bundles:
        bundle.save(profile.model(bundle.id))
    ids = [bundle.id for bundle in bundles]
    profile.write(Learned(**dict(zip(("live", "previous"), ids, strict=False))))
    return profile


def served(profile, policy):
    installed, health = [], Health()
    ModelSlot(profile, lambda: policy, installed.append, health).refresh()
    assert not health.faults
    return installed[0] and installed[0].id


def damage(path, how):
    path.write_bytes(DAMAGE[how](path.stat().st_size))


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_state_is_set_aside_and_the_configured_model_serves(tmp_path, how, caplog):
    profile = having_learned(DriverProfile(tmp_path), variant(1))
    damage(tmp_path / "state.json", how)
    assert served(profile, Policy(configured=STARTER)) == Bundle.load(STARTER).id
    assert "state.json aside" in caplog.text
    assert (profile.read(), (tmp_path / "state.json.damaged").exists()) == (Learned(), True)


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors", "model.onnx"])
def test_a_damaged_model_gives_way_to_the_one_before(tmp_path, how, name, caplog):
    live, previous = variant(1), variant(2)
    profile = having_learned(DriverProfile(tmp_path), live, previous)
    damage(profile.model(live.id) / name, how)
    assert served(profile, Policy(configured=STARTER)) == previous.id
    profile.repair()
    assert f"{live.id} aside" in caplog.text
    assert (profile.read().live, profile.read().previous) == (previous.id, None)


@pytest.mark.parametrize("how", DAMAGE)
def test_damaged_clips_and_weights_are_set_aside_and_no_longer_counted(tmp_path, how, caplog):
    profile, counts = DriverProfile(tmp_path), Counts(confusion=(), lead_s=0)
    for _ in range(3):
        profile.samples.add(1, np.ones((150, len(FEATURES)), np.float32))
    blob = profile.put(b"weights")
    update = Update(round=1, weights=blob, samples=3, candidate=counts, approved=None)
    profile.write(Learned(personal=blob, update=update))
    for path in (profile.samples.paths()[0], tmp_path / "blobs" / blob.sha256):
        damage(path, how)
    profile.repair()
    assert (len(profile.samples.paths()), profile.read()) == (2, Learned())
    assert caplog.text.count(" aside ") == 2


def test_a_model_that_could_not_be_read_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(slot, "RETRY_S", 0)
    installed, health, policy = [], Health(), Policy(configured=tmp_path / "model")
    serving = ModelSlot(DriverProfile(tmp_path), lambda: policy, installed.append, health)
    serving.refresh()
    assert "no such model bundle" in health.faults["intention_model"]

    variant(1).save(tmp_path / "model")
    serving.refresh()
    serving.refresh()
    assert (len(installed), health.faults) == (1, {})


def test_a_model_that_cannot_be_trained_from_is_read_again_only_for_new_samples(tmp_path):
    profile, reads, clip = DriverProfile(tmp_path), [], np.ones((150, len(FEATURES)), np.float32)
    profile.load = reads.append
    schedule = Schedule(profile, LearningConfig(), now=0)
    for _ in range(10):
        profile.samples.add(1, clip)

    for now in (10, 20, 30):
        assert schedule.next_job(Learned(), None, Policy(configured=STARTER), now) is None
    assert len(reads) == 1
    profile.samples.add(1, clip)
    schedule.next_job(Learned(), None, Policy(configured=STARTER), 40)
    assert len(reads) == 2


@pytest.mark.parametrize(("drivers", "left"), [(["ann"], []), (["ann", "bo"], [1, 3])])
def test_erase_finishes_past_damage_and_spares_what_may_be_anothers(tmp_path, drivers, left):
    profile = having_learned(profile_of(tmp_path, "ann"), variant(1))
    damage(profile.folder / "state.json", "NUL")
    (profile.folder / "calibration.json").write_text("{}")
    for number, text in enumerate(["", *(json.dumps({"driver": name}) for name in drivers)], 1):
        (tmp_path / f"drives/drive-{number:06}").mkdir(parents=True)
        (tmp_path / f"drives/drive-{number:06}/manifest.json").write_text(text)
    (tmp_path / "engines").mkdir()
    for name in ("", "intention-", "activity-80-", "face_mesh-"):  # the first is version 0.1's
        (tmp_path / f"engines/{name}{'a' * 64}.engine").touch()

    erase_records(Config(state_dir=tmp_path, driver="ann", cabin={"source": "csi:0"}), "ann")
    assert not profile.folder.exists()
    assert [path.name[:9] for path in tmp_path.glob("engines/*")] == ["face_mesh"]
    assert sorted(int(drive.name[-1]) for drive in tmp_path.glob("drives/*")) == left


@pytest.mark.parametrize(
    ("own_data", "in_fleet", "serves"),
    [(False, False, False), (False, True, False), (True, True, True)],
)
def test_a_unit_without_the_starter_runs_nothing_trained_from_it(
    tmp_path, own_data, in_fleet, serves
):
    bundle = variant(1, own_data)
    profile = having_learned(DriverProfile(tmp_path), bundle)
    expected = bundle.id if serves else None
    assert served(profile, Policy(configured=None, in_fleet=in_fleet)) == expected


def test_with_no_model_and_an_empty_link_file_a_unit_runs_and_shows_only_the_links_fault(tmp_path):
    (tmp_path / "link.toml").touch()
    unit = Unit(tmp_path, model="none", fleet="link.toml", cabin=NO_CAMERA).start()
    try:
        eventually(lambda: unit.prediction()["status"] == "no_model")
        faults = unit.state()["faults"]
    finally:
        unit.stop()
    assert "is empty" in faults["fleet_link"]
    assert not [part for part in faults if "model" in part or "training" in part]
    assert not list(tmp_path.rglob("*.onnx"))
    listed = json.loads(agent("models", "--json", "--config", unit.config).stdout)
    assert "live" not in [row["model"] for row in listed]


def test_a_unit_without_torch_runs_its_fleets_model_and_reports_its_faults(tmp_path):
    (tmp_path / "no-torch").mkdir()
    (tmp_path / "no-torch/sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None")
    model = variant(1, own_data=True)
    model.save(tmp_path / "model")
    with closing(RealFleet(tmp_path)) as fleet:
        unit = fleet.add_unit("van", [])  # before the fleet began, so its link file cannot say how
        (unit.folder / "state/fleet").mkdir(parents=True)
        (unit.folder / "state/fleet/link.sqlite").write_bytes(bytes(4096))
        fleet.serve("--model", tmp_path / "model")
        unit.start(PYTHONPATH=str(tmp_path / "no-torch"))
        eventually(lambda: unit.prediction()["model"] == model.id, 120)

        def reported():
            (row,) = fleet_status(fleet.db, time.time())["vehicles"]
            return row["model"] == model.id and set(unit.state()["faults"]) == set(
                row["faults"].split(", ")
            )

        eventually(reported)
        assert "cabin_camera" in unit.state()["faults"]
    # The fleet's data is its own, and the unit remembers that when its link file is lost.
    (unit.folder / "link.toml").unlink()
    assert policies_on_disk(load_config(unit.config))["intention"].configured is None


def test_an_upgrade_keeps_the_live_model_and_another_configured_model_does_not(tmp_path):
    before = Learned(live="0000aaaa", personal=Blob.of(b"of the old starter"), newest_clip=80)
    upgraded = kept_alone(before, "new", Policy(configured=STARTER))
    assert upgraded == Learned(lineage="new", live="0000aaaa")
    assert kept_alone(upgraded, "new", Policy(configured=STARTER)) == upgraded
    assert kept_alone(upgraded, "own", Policy(configured=tmp_path)) == Learned(lineage="own")
    offline = before.model_copy(update={"lineage": "key 0"})
    assert kept_alone(offline, "new", Policy(configured=STARTER, in_fleet=True)) == offline
