"""The small network that learns a driver from the general model's labels.

It is a frozen, pretrained trunk under a linear head, which has weights for each cell of the cut.
A few dozen pictures are enough to fit that, and it needs no torch.
"""

import numpy as np
from safetensors.numpy import load_file

from driver_models.activity.architecture import STUDENT_CUT_SHAPE, ActivityArchitecture
from driver_models.activity.bundle import ActivityBundle, ActivityManifest
from driver_models.activity.ridge import fit_head
from driver_models.datasets.activities import SAFE
from driver_models.datasets.images import Pixels
from driver_models.pretrained import MOBILENET, SIGLIP, WEIGHTS
from driver_models.provenance import FLEET_IMAGES
from driver_models.weights import Weights
from foreglance_export.runner import Floats, OnnxRunner

# The general model's classes that have been measured. The others stay its own to find.
CLASSES = (SAFE, "drinking", "phoning", "texting")
ARCHITECTURE = ActivityArchitecture(
    classes=CLASSES,
    risks={name: "none" if name == SAFE else "serious" for name in CLASSES},
    trunk="mobilenetv3-small",
)
SOURCE = FLEET_IMAGES.model_copy(update={"credit": f"model-labelled on board by {SIGLIP.name}"})
TOP_LOGIT = 4.0  # that a picture's own class is fitted to; the other classes are fitted to 0
_CELLS, _CHANNELS = STUDENT_CUT_SHAPE[0] * STUDENT_CUT_SHAPE[1], STUDENT_CUT_SHAPE[2]
_PAST_THE_TRUNK = ("blocks.5.", "conv_head.", "classifier.")


def untrained_student(remedy: str) -> ActivityBundle:
    """The same on every unit and aggregator. Its head is zero, so it is never sure of anything.

    `remedy` says what to do if the trunk cannot be downloaded.
    """
    weights = {
        name: tensor
        for name, tensor in load_file(MOBILENET.fetch(WEIGHTS, remedy)).items()
        if tensor.dtype == np.float32 and not name.startswith(_PAST_THE_TRUNK)
    }
    weights["head.weight"] = np.zeros((_CELLS, _CHANNELS, len(CLASSES)), np.float32)
    weights["head.bias"] = np.zeros(len(CLASSES), np.float32)
    sources = SOURCE, MOBILENET.source
    manifest = ActivityManifest(architecture=ARCHITECTURE, training_data=sources)
    return ActivityBundle.of(manifest, weights)


def features_of(weights: Weights, pixels: Pixels) -> Floats:
    """Images × rows × columns × channels, at the cut."""
    from driver_models.activity.graph import write_student_cut  # running a bundle needs no onnx

    run = OnnxRunner(write_student_cut(weights))
    pictures = (np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], np.float32) for rgb in pixels)
    return np.stack([run(picture)[0] for picture in pictures]).reshape(-1, *STUDENT_CUT_SHAPE)


def logits_of(weights: Weights, features: Floats) -> Floats:
    cells = features.reshape(-1, _CELLS, _CHANNELS)
    return np.asarray(np.tensordot(cells, weights["head.weight"]) + weights["head.bias"])


def refit(weights: Weights, features: Floats, targets: Floats, penalty: float) -> Weights:
    """Moves the head towards `targets`, which are probabilities. The `penalty` holds it near where
    it was, so it keeps what it knew of pictures that are unlike these."""
    cells = features.reshape(-1, _CELLS, _CHANNELS).astype(np.float32)
    errors = (TOP_LOGIT * targets - logits_of(weights, cells)).astype(np.float32)
    (step,), lift = fit_head([cells], [1.0], errors, penalty)
    head = {"head.weight": weights["head.weight"] + step, "head.bias": weights["head.bias"] + lift}
    return weights | head
