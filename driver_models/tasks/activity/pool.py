"""The samples that the server trains on in a FedGKT round."""

from collections.abc import Sequence

import numpy as np

from driver_models.activity.upload import Upload
from driver_models.federated.averaging import bounded
from driver_models.federated.rounds import Accepted, Round


class Pool:
    """No vehicle gives more than the round's median. Each upload is trimmed as it is added, so
    memory does not grow with the fleet."""

    def __init__(self, accepted: Sequence[Accepted], most: int, number: int) -> None:
        self._random = np.random.default_rng(Round(number, "pool").seed)
        largest = int(max(bounded([each.samples for each in accepted])))
        self._share = min(largest, max(most // len(accepted), 1))
        self._kept: list[Upload] = []

    def add(self, upload: Upload) -> None:
        self._kept.append(upload[self._random.permutation(len(upload.labels))[: self._share]])

    def joined(self) -> Upload:
        return Upload(
            np.concatenate([each.features for each in self._kept]),
            np.concatenate([each.logits for each in self._kept]),
            np.concatenate([each.labels for each in self._kept]),
        )
