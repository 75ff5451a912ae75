"""The default of `cloud-aggregator train` on State Farm, on subjects that it has not seen.

`python -m benchmarks.backbones`. Its design was chosen by scores on every other subject, from the
first. The remaining ten are tested here, two at a time, each pair left out of training.
"""

import numpy as np

from benchmarks.common import data_folder
from cloud_aggregator.workers import cores
from driver_models.activity.frozen import FrozenNetwork, head_for
from driver_models.datasets.image_folders import read_images
from driver_models.datasets.images import FROZEN_SIZE
from driver_models.pretrained import DEFAULT_BACKBONE, FROZEN_BACKBONES
from foreglance.console import print_table, progress_bar

FOLDS = 5


def cross_validate(features, labels, subjects):
    tested, answers = np.unique(subjects)[1::2], np.full(len(labels), -1)
    for fold in range(FOLDS):
        unseen = np.isin(subjects, tested[fold::FOLDS])
        seen = [each[~unseen] for each in features]
        heads, bias = head_for(seen, labels[~unseen], labels.max() + 1)
        votes = (np.tensordot(f[unseen], head) for f, head in zip(features, heads, strict=True))
        answers[unseen] = (sum(votes) + bias).argmax(axis=1)
    groups = {name: subjects == name for name in tested} | {"all": answers >= 0}
    print_table(
        [
            {
                "subject": str(name),
                "images": int(chosen.sum()),
                "accuracy": (answers == labels)[chosen].mean(),
                "safe alarmed": (answers != 0)[chosen & (labels == 0)].mean(),
            }
            for name, chosen in groups.items()
        ]
    )


if __name__ == "__main__":
    images = read_images(data_folder() / "statefarm_480x360.zip", FROZEN_SIZE)
    network = FrozenNetwork(FROZEN_BACKBONES[DEFAULT_BACKBONE])
    with progress_bar("Embedding", len(images)) as advance:
        cells = network.features(images.pixels, cores(), advance)
    cross_validate(cells, images.labels, images.subjects)
