import json
import shutil

import numpy as np
import pytest
import torch

from driver_models.bundle import STARTER, Bundle, Manifest
from driver_models.datasets.clips import Clip, split_into_folds
from driver_models.features.names import FEATURES
from driver_models.intention.architecture import PRESETS
from driver_models.intention.muon import orthogonalised
from driver_models.intention.packaging import Deployed, to_bundle, to_network
from driver_models.intention.predictor import Predictor
from driver_models.intention.scoring import tally_answers
from driver_models.intention.training import new_network
from driver_models.tally import ftm
from foreglance.errors import InputError


def windows(count=4):
    rows = np.random.default_rng(1).uniform(-1, 1, (count, 150, len(FEATURES))).astype(np.float32)
    rows[:, :, FEATURES.index("face_known")] = 1
    return rows


def random_network(preset):
    """The relative bias starts at zero, which would hide a leak through it."""
    network = new_network(PRESETS[preset], 0).eval()
    for weights in network.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    return network


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("second", [1, 3, 5])
def test_no_second_sees_the_future(preset, second):
    network, original = random_network(preset), torch.from_numpy(windows())
    changed = original.clone()
    changed[:, 25 * second :] += 1
    before, after = network(original), network(changed)
    assert torch.equal(before[:, :second], after[:, :second])
    assert not torch.allclose(before[:, second], after[:, second])


@pytest.mark.parametrize("preset", [*PRESETS, "starter"])
def test_onnx_matches_pytorch(preset):
    if preset == "starter":
        bundle = Bundle.load(STARTER)
    else:
        bundle = to_bundle(
            random_network(preset), Manifest(architecture=PRESETS[preset], training_data=())
        )
    expected = Deployed(to_network(bundle))(torch.from_numpy(windows())).detach().numpy()
    assert np.stack(list(map(Predictor(bundle), windows()))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("shape", [(48, 140), (144, 48)])
def test_muon_steps_along_the_gradients_singular_vectors_all_about_equally(shape):
    gradient = torch.from_numpy(np.random.default_rng(0).normal(0, 7, shape)).float()
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    lengths = left.T @ orthogonalised(gradient) @ right.T
    assert torch.allclose(lengths, torch.eye(48), atol=0.35)
    assert torch.allclose(lengths, lengths.diagonal().diag(), atol=1e-3)


def test_the_paper_preset_has_the_papers_size():
    assert sum(
        weights.numel() for weights in random_network("paper").parameters()
    ) == pytest.approx(94_000, rel=0.05)


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors", "model.onnx"])
@pytest.mark.parametrize("keep", [None, 0, 100])
def test_a_missing_empty_or_cut_file_in_a_bundle_is_named(tmp_path, name, keep):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / name
    path.unlink() if keep is None else path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=name):
        Bundle.load(path.parent)


def test_a_bundle_of_a_later_format_is_refused(tmp_path):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="format"):
        Bundle.load(path.parent)


def test_the_first_alarm_is_the_answer():
    def clip(**alarms):
        seconds = np.full((6, 5), 0.2, np.float32)
        for second, answer in alarms.items():
            seconds[int(second[1]) - 1] = np.eye(5)[answer]
        return seconds

    clips = [clip(s2=1, s3=2), clip(s1=1, s4=2), clip(s6=3), clip(), clip(s5=4), clip()]
    scores = tally_answers(np.stack(clips), [1, 2, 3, 4, 0, 0], 0.9).scores()
    assert (scores.precision, scores.recall) == ((1 / 2 + 0 + 1 + 0) / 4, (1 + 0 + 1 + 0) / 4)
    assert (scores.f1, scores.ttm_s, scores.straight_alarmed) == pytest.approx((3 / 7, 2, 0.5))


def test_ftm_is_the_papers():
    assert ftm(0.9524, 4.16) == pytest.approx(0.9663, abs=1e-4)


def test_folds_never_share_a_recording():
    clips = [Clip(str(k), 0, np.zeros(1), f"r{k % 17}", "", "") for k in range(100)]
    folds = split_into_folds(clips, "recording", 5)
    assert sorted(index for fold in folds for index in fold) == list(range(100))
    assert sum(len({clips[index].recording for index in fold}) for fold in folds) == 17
