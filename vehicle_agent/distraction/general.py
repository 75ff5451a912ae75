"""The general model: compares a picture of the driver with a description of each class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driver_models.datasets.activities import SAFE, Risk
from driver_models.datasets.images import Pixels, shrunk
from foreglance_export.runner import Floats, Loader, load_on_cpu
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.distraction.settings import (
    BUILT_IN,
    HAND_LOW,
    DescribedClass,
    DistractionSettings,
)

GRAPH_NAME, SIDE = "distraction", 224
SURE_BY = 0.008  # over or under a limit
_STAYS_UNLESS_BEATEN_BY = 0.02


@dataclass(frozen=True)
class Sighting:
    """What one picture shows."""

    name: str
    risk: Risk
    sure: bool = True
    hand_low: bool | None = None


class GeneralModel:
    def __init__(
        self, folder: GeneralFolder, settings: DistractionSettings, load: Loader = load_on_cpu
    ) -> None:
        self.classes = settings.watched
        described = (*self.classes.values(), HAND_LOW)
        self._texts = folder.embed([t for each in described for t in each.looks_like + each.unlike])
        self._run = load(GRAPH_NAME, folder.graphs())

    def embed(self, rgb: Pixels) -> Floats:
        picture = shrunk(rgb, (SIDE, SIDE)).transpose(2, 0, 1)[None]
        return self._run(np.ascontiguousarray(picture, np.float32) / 127.5 - 1)[0][0]  # type: ignore[no-any-return]

    def scores(self, embedding: Floats) -> dict[str, float]:
        return {name: self._score(embedding, each) for name, each in self.classes.items()}

    def judge(self, embedding: Floats, before: str | None = None) -> Sighting:
        """`before` wins a close contest, so that one call is not cut into calling and texting."""
        scores = self.scores(embedding).items()
        margins = {name: score - self.classes[name].limit for name, score in scores}
        hand_low = self._score(embedding, HAND_LOW) > HAND_LOW.limit
        seen = [name for name, margin in margins.items() if margin > 0]
        if not seen:
            return Sighting(SAFE, "none", max(margins.values(), default=-1) < -SURE_BY, hand_low)

        def rank(name: str) -> tuple[bool, bool, float]:
            """A notice, or a class that holds all day, must not hide a phone."""
            lead = margins[name] + _STAYS_UNLESS_BEATEN_BY * (name == before)
            return self.classes[name].risk == "serious", name in BUILT_IN, lead

        name = max(seen, key=rank)
        return Sighting(name, self.classes[name].risk, margins[name] > SURE_BY, hand_low)

    def _score(self, embedding: Floats, described: DescribedClass) -> float:
        like, unlike = (
            max(float(embedding @ self._texts[text]) for text in texts)
            for texts in (described.looks_like, described.unlike)
        )
        return like - unlike


def load_general_model(
    models: Path, settings: DistractionSettings | None = None, load: Loader = load_on_cpu
) -> GeneralModel | None:
    """None if it is turned off, or has not been fetched into the folder `models`."""
    settings, folder = settings or DistractionSettings(), GeneralFolder(models)
    return (
        GeneralModel(folder, settings, load) if settings.general_model and folder.exists else None
    )
