"""The classifier that runs in the car, and the scores that go through it."""

import numpy as np

from driver_models.activity.bundle import Accuracy, ActivityBundle
from driver_models.datasets.activities import risk
from driver_models.datasets.images import ImageSet, Pixels, shrunk
from driver_models.features.observations import Floats
from driver_models.tally import Tally
from foreglance_export.runner import Loader, load_on_cpu


class Classifier:
    def __init__(self, bundle: ActivityBundle, load: Loader = load_on_cpu) -> None:
        self.bundle, architecture = bundle, bundle.manifest.architecture
        self.classes, self.size = architecture.classes, architecture.size
        self.sees_crop = architecture.trunk is not None
        self.graph_name = f"activity-{self.size[0]}"
        if architecture.frozen:  # its eight-bit operators are ONNX Runtime's own
            load = load_on_cpu
        self._run = load(self.graph_name, bundle.graph)

    def maps(self, rgb: Pixels) -> Floats:
        """Where each class finds its evidence: classes × rows × columns."""
        picture = shrunk(rgb, self.size).transpose(2, 0, 1)[None]
        maps: Floats = self._run(np.ascontiguousarray(picture, np.float32))[0][0]
        return maps

    def __call__(self, rgb: Pixels) -> Floats:
        """The probability of each class."""
        logits = self.maps(rgb).mean(axis=(1, 2))
        odds = np.exp(logits - logits.max())
        return np.asarray(odds / odds.sum())

    def over(self, images: ImageSet) -> Floats:
        return np.reshape([self(rgb) for rgb in images.pixels], (-1, len(self.classes)))

    def tally(self, images: ImageSet) -> Tally:
        confusion = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(confusion, (images.labels, self.over(images).argmax(axis=1)), 1)
        return Tally(confusion, 0.0)


def accuracy_of(probabilities: Floats, images: ImageSet) -> Accuracy:
    answers = probabilities.argmax(axis=1)
    safe = np.array([risk(name) == "none" for name in images.classes])
    safe[0] = True  # whatever its name
    alarmed = ~safe[answers[safe[images.labels]]]
    return Accuracy(
        images=len(images),
        accuracy=float((answers == images.labels).mean()),
        loss=float(-np.log(probabilities[np.arange(len(images)), images.labels] + 1e-9).mean()),
        safe_alarmed=float(alarmed.sum() / max(len(alarmed), 1)),
    )
