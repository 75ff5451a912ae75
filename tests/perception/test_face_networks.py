import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from foreglance.errors import InputError
from foreglance_export.runner import OnnxRunner
from vehicle_agent.perception import face_networks
from vehicle_agent.perception.face_networks import default_folder, face_graphs, prepare_face_graphs


@pytest.fixture(scope="module")
def prepared():
    return prepare_face_graphs(default_folder())


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(default_folder(), tmp_path / "copy")


@pytest.fixture
def offline(monkeypatch):
    for name, value in {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": "",
        "PIP_CONFIG_FILE": "/dev/null",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("name", face_networks.NETWORKS)
def test_each_converted_network_answers_as_mediapipes_own_interpreter_does(prepared, name):
    reference = np.load(Path(__file__).with_name("mediapipe_reference.npz"))
    picture = reference["wide"] / 127.5 - 1 if name == "face_detector" else reference["close"] / 255
    run = OnnxRunner(prepared[name])
    outputs = run(picture.transpose(2, 0, 1)[None].astype(np.float32))
    for output_name, output in zip(run.output_names, outputs, strict=True):
        # In pixels, or in logits.
        np.testing.assert_allclose(output.ravel(), reference[output_name], atol=0.01, rtol=1e-4)


def test_a_prepared_folder_needs_no_download(folder, prepared, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    assert face_graphs(folder) == prepared


def test_a_fix_to_the_converter_reaches_a_cache_with_no_download(folder, prepared, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    index = json.loads((folder / "face_networks.json").read_text())
    index["sha256"]["face_mesh"] = hashlib.sha256(b"converted wrongly").hexdigest()
    (folder / "face_networks.json").write_text(json.dumps(index))
    (folder / "face_mesh.onnx").write_bytes(b"converted wrongly")
    assert face_graphs(folder)["face_mesh"] == b"converted wrongly"
    monkeypatch.setattr(face_networks, "converter_version", lambda: "fixed")
    assert face_graphs(folder) == prepared


def test_a_folder_from_the_first_release_still_serves_offline(folder, prepared, offline, caplog):
    for path in (*folder.glob("*.tflite"), folder / "converter.sha256"):
        path.unlink()
    assert face_graphs(folder) == prepared
    assert "run `vehicle-agent models`" in caplog.text
    assert prepare_face_graphs(folder) == prepared
    assert "Keeping an older version's face networks" in caplog.text


def test_a_damaged_network_is_not_used_and_offline_the_remedy_is_given(folder, offline):
    for name in ("face_mesh.onnx", "face_landmark_with_attention.tflite"):
        (folder / name).write_bytes(b"cut off")
    with pytest.raises(InputError, match="vehicle-agent models --out DIR"):
        face_graphs(folder)


def test_another_wheel_is_refused_by_its_hash(tmp_path):
    (tmp_path / "mediapipe.whl").write_bytes(b"not Google's")
    with pytest.raises(InputError, match="SHA-256"):
        prepare_face_graphs(tmp_path / "models", tmp_path / "mediapipe.whl")
