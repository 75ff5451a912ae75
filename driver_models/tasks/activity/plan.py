"""What a fleet's activity rounds train, and how."""

from typing import Literal

from pydantic import Field

from driver_models.activity.architecture import ActivityArchitecture
from driver_models.activity.bundle import ActivityManifest
from driver_models.federated.plan import TaskPlan
from driver_models.provenance import FLEET_IMAGES


class ActivityPlan(TaskPlan):
    """Without a `method`, it is FedGKT."""

    task: Literal["activity"] = "activity"
    architecture: ActivityArchitecture
    epochs: int = Field(default=5, ge=1, le=100)
    learning_rate: float = Field(default=0.002, gt=0, le=1)
    rounds: int | None = None  # over which the rate decays; a fleet never stops, so within each
    seed: int = 0
    averaged: bool = False  # vehicles send their ResNet-8 too, and start from the average

    @classmethod
    def continuing(cls, manifest: ActivityManifest) -> "ActivityPlan":
        own_images = [] if manifest.architecture.trunk else [FLEET_IMAGES]  # a student has its own
        sources = tuple(dict.fromkeys([*manifest.training_data, *own_images]))
        own = manifest.architecture.model_copy(update={"server": False})
        return cls(architecture=own, training_data=sources)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.architecture.classes

    def using(self, method: str) -> "ActivityPlan":
        named = None if method.startswith("fedgkt") else method
        averaged = method == "fedgkt-averaged" and not self.architecture.trunk
        return self.model_copy(update={"method": named, "averaged": averaged})
