"""FedGKT and its baselines, as rounds. `fedgkt.py` has their training, which needs torch."""

from collections.abc import Iterable, Sequence

from driver_models.activity.architecture import CUT_SHAPE
from driver_models.activity.upload import Upload, bytes_per_image, own_part
from driver_models.datasets.images import ImageSet
from driver_models.federated.rounds import Accepted, Federation, Personal, Round, Strategy, Trained
from driver_models.tasks.activity.plan import ActivityPlan
from driver_models.tasks.activity.pool import Pool
from driver_models.weights import Weights, encode_weights

MOST_SAMPLES = 200_000  # that the server trains on in a round


class FedAvg(Strategy[ActivityPlan, ImageSet]):
    def fit(self, plan: ActivityPlan, samples: ImageSet, state: Federation, at: Round) -> Trained:
        from driver_models.tasks.activity.fedgkt import train_alone

        start = state.shared if self.averages else state.own(at.vehicle)
        own = train_alone(plan, start, samples, at)
        return Trained(Personal(own), encode_weights(own), len(samples))


class LocalOnly(FedAvg):
    averages = False

    def models(
        self, plan: ActivityPlan, samples: ImageSet, state: Federation, at: Round
    ) -> dict[str, Weights]:
        return {"own": state.own(at.vehicle)}


class FedGKT(Strategy[ActivityPlan, ImageSet]):
    """Vehicles send features, and then their ResNet-8 if the plan averages those."""

    slow = True

    def fit(self, plan: ActivityPlan, samples: ImageSet, state: Federation, at: Round) -> Trained:
        from driver_models.tasks.activity.fedgkt import train_with_server

        start = self.global_model(plan, state, at.vehicle)
        own, features = train_with_server(plan, start, samples, at)
        upload = features.encode(plan.architecture.paper_cut)
        if plan.averaged:
            upload += encode_weights(own)
        return Trained(Personal(own), upload, len(samples))

    def models(
        self, plan: ActivityPlan, samples: ImageSet, state: Federation, at: Round
    ) -> dict[str, Weights]:
        whole = self.global_model(plan, state, at.vehicle)
        return {"own": own_part(whole), "with server": whole}

    def global_model(self, plan: ActivityPlan, state: Federation, vehicle: str) -> Weights:
        return state.shared if plan.averaged else state.shared | state.own(vehicle)

    def suits_any_vehicle(self, plan: ActivityPlan) -> bool:
        """Else the server's network has met only the extractors of vehicles that train."""
        return plan.averaged

    def most_bytes(self, plan: ActivityPlan, shared: Weights, samples: int) -> int:
        return samples * bytes_per_image(len(plan.classes)) + _weight_bytes(plan, shared)

    def inspect(self, plan: ActivityPlan, shared: Weights, samples: int, content: bytes) -> float:
        _, weights = _parts(plan, shared, samples, content)
        return super().inspect(plan, own_part(shared), samples, weights) if plan.averaged else 0.0

    def aggregate(
        self,
        plan: ActivityPlan,
        shared: Weights,
        number: int,
        accepted: Sequence[Accepted],
        contents: Iterable[bytes],
    ) -> Weights:
        from driver_models.tasks.activity.fedgkt import train_on_server

        pool = Pool(accepted, MOST_SAMPLES, number)

        def pool_features(each: Accepted, content: bytes) -> bytes:
            upload, weights = _parts(plan, shared, each.samples, content)
            pool.add(upload)
            return weights

        weights = map(pool_features, accepted, contents)  # one upload at a time
        if plan.averaged:
            shared = shared | super().aggregate(plan, own_part(shared), number, accepted, weights)
        else:
            list(weights)  # all empty, but reading them fills the pool
        return train_on_server(plan, shared, pool.joined(), number)


def _weight_bytes(plan: ActivityPlan, shared: Weights) -> int:
    return len(encode_weights(own_part(shared))) if plan.averaged else 0


def _parts(
    plan: ActivityPlan, shared: Weights, samples: int, content: bytes
) -> tuple[Upload, bytes]:
    seam = max(len(content) - _weight_bytes(plan, shared), 0)
    cut = None if plan.architecture.paper_cut else CUT_SHAPE
    upload = Upload.decode(content[:seam], samples, len(plan.classes), cut)
    return upload, content[seam:]
