"""The student's rounds: a FedGKT in which the server's network is the vehicles' own head.

Every vehicle has the same frozen trunk, so their features mean the same, and the server can fit one
head to them all. A vehicle starts from that head, and sends no weights.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from driver_models.activity.architecture import STUDENT_CUT_SHAPE
from driver_models.activity.student import TOP_LOGIT, features_of, logits_of, refit
from driver_models.activity.upload import Upload, bytes_per_image
from driver_models.datasets.images import ImageSet
from driver_models.federated.rounds import Accepted, Federation, Personal, Round, Strategy, Trained
from driver_models.tasks.activity.plan import ActivityPlan
from driver_models.tasks.activity.pool import Pool
from driver_models.weights import Weights

MOST_SAMPLES = 50_000  # that the server fits in a round, at 8 KB each
# Ridge penalties. A vehicle stays nearer to a head that the fleet has approved.
ALONE_PENALTY, VEHICLE_PENALTY, SERVER_PENALTY = 0.5, 2.0, 1.0
VEHICLE_SAY = 0.5  # of a vehicle's answer beside the general model's label, which can be wrong
KEPT = 0.8  # of the last round's head: absent vehicles still count, and wrong labels do not pile up


class StudentFedGKT(Strategy[ActivityPlan, ImageSet]):
    def fit(self, plan: ActivityPlan, samples: ImageSet, state: Federation, at: Round) -> Trained:
        features = features_of(state.shared, samples.pixels)
        targets = np.eye(len(plan.classes), dtype=np.float32)[samples.labels]
        own = refit(
            state.shared, features, targets, VEHICLE_PENALTY if at.proven else ALONE_PENALTY
        )
        upload = Upload(features, logits_of(own, features), samples.labels)
        return Trained(Personal(own), upload.encode(), len(samples))

    def most_bytes(self, plan: ActivityPlan, shared: Weights, samples: int) -> int:
        return samples * bytes_per_image(len(plan.classes), STUDENT_CUT_SHAPE)

    def inspect(self, plan: ActivityPlan, shared: Weights, samples: int, content: bytes) -> float:
        Upload.decode(content, samples, len(plan.classes), STUDENT_CUT_SHAPE)
        return 0.0

    def aggregate(
        self,
        plan: ActivityPlan,
        shared: Weights,
        number: int,
        accepted: Sequence[Accepted],
        contents: Iterable[bytes],
    ) -> Weights:
        pool = Pool(accepted, MOST_SAMPLES, number)
        for each, content in zip(accepted, contents, strict=True):
            pool.add(Upload.decode(content, each.samples, len(plan.classes), STUDENT_CUT_SHAPE))
        samples = pool.joined()
        labels = np.eye(len(plan.classes), dtype=np.float32)[samples.labels]
        answers = (samples.logits / TOP_LOGIT).clip(0, 1)
        start = shared | {name: KEPT * shared[name] for name in ("head.weight", "head.bias")}
        targets = (1 - VEHICLE_SAY) * labels + VEHICLE_SAY * answers
        return refit(start, samples.features, targets, SERVER_PENALTY)
