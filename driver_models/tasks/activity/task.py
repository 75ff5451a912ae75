"""A small network on each unit, trained on its driver's images and across the fleet by FedGKT."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driver_models.activity.bundle import ActivityBundle, ActivityManifest, require_safe_class
from driver_models.activity.classifier import Classifier
from driver_models.activity.upload import own_part
from driver_models.datasets.image_store import ImageStore, split_held_out
from driver_models.datasets.images import ImageSet
from driver_models.federated.rounds import Strategy
from driver_models.tally import Tally
from driver_models.tasks.activity.plan import ActivityPlan
from driver_models.tasks.activity.self_taught import StudentFedGKT
from driver_models.tasks.activity.strategies import FedAvg, FedGKT, LocalOnly
from driver_models.tasks.base import Task
from driver_models.weights import Weights
from foreglance.errors import InputError, needs_extra

_STRATEGIES = {"fedgkt": FedGKT(), "fedavg": FedAvg(), "local": LocalOnly()}


class ActivityTask(Task[ActivityPlan, ActivityBundle, ImageSet, ImageSet]):
    name = "activity"
    plan_type = ActivityPlan
    bundle_type = ActivityBundle
    methods = ("fedgkt-averaged", "fedgkt", "fedavg", "local")
    method_alone = "local"
    fewest_samples = 40  # weights that have learned only a few pictures could give them away

    def plan_from(self, bundle: ActivityBundle) -> ActivityPlan:
        require_safe_class(bundle)
        if not bundle.manifest.architecture.trains_on_board:
            raise InputError(
                f"model {bundle.id}: vehicles train a ResNet-8; give `train` --network resnet-8"
            )
        return ActivityPlan.continuing(bundle.manifest)

    def bundle(self, plan: ActivityPlan, weights: Weights) -> ActivityBundle:
        with_server = len(own_part(weights)) < len(weights)
        architecture = plan.architecture.model_copy(update={"server": with_server})
        manifest = ActivityManifest(architecture=architecture, training_data=plan.training_data)
        return ActivityBundle.of(manifest, weights)

    def tally(self, bundle: ActivityBundle, held_out: ImageSet) -> Tally:
        return Classifier(bundle).tally(held_out.labelled_as(bundle.manifest.architecture.classes))

    def store(self, folder: Path) -> ImageStore:
        return ImageStore(folder / "images.safetensors")

    def training_samples(self, folder: Path, plan: ActivityPlan) -> ImageSet:
        return split_held_out(self.store(folder).read().labelled_as(plan.classes))[0]

    def held_out(self, folder: Path, plan: ActivityPlan) -> ImageSet:
        if not self.store(folder).census().newest:
            return ImageSet.empty(plan.classes)
        return split_held_out(self.store(folder).read().labelled_as(plan.classes))[1]

    def strategy(self, plan: ActivityPlan) -> Strategy[ActivityPlan, ImageSet]:
        if plan.architecture.trunk:
            return StudentFedGKT()  # alone, a unit only keeps the upload to itself
        return _STRATEGIES[plan.method or "fedgkt"]

    def read_plan(self, document: Mapping[str, Any]) -> ActivityPlan:
        plan = super().read_plan(document)
        if not plan.architecture.trains_on_board:  # this keeps the paper's cut off the link
            raise InputError("the fleet's activity plan is for a network that no vehicle may train")
        return plan

    def first_model(
        self, bundle: ActivityBundle | None, method: str | None = None
    ) -> tuple[ActivityPlan, Weights, bool]:
        """Every vehicle starts from the bundle's network, which keeps their features alike."""
        plan, weights, _ = super().first_model(bundle, method)
        if plan.architecture.trunk:
            if plan.method:
                raise InputError(f"a self-taught network learns by fedgkt, not {plan.method}")
            return plan, weights, False
        if plan.method:
            return plan, own_part(weights), True
        with needs_extra("train", "Training on uploaded features"):
            from driver_models.networks import weights_of
            from driver_models.tasks.activity.fedgkt import assemble
        return plan, weights_of(assemble(plan, weights)), False


TASK = ActivityTask()
