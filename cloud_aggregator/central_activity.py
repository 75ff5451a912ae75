"""Central training of an activity model: on frozen backbones, or a whole network and its pupil."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cloud_aggregator.workers import cores
from driver_models.activity.architecture import ActivityArchitecture
from driver_models.activity.augment import Augmenter
from driver_models.activity.bundle import ActivityBundle, ActivityManifest
from driver_models.activity.classifier import Classifier, accuracy_of
from driver_models.activity.frozen import FrozenNetwork
from driver_models.activity.network import ActivityNetwork
from driver_models.activity.packaging import to_bundle
from driver_models.activity.training import Schedule, as_input, fit, fit_images, new_network
from driver_models.datasets.images import ImageSet, Indices, hold_out
from driver_models.pretrained import FROZEN_BACKBONES
from driver_models.provenance import DataSource
from driver_models.weights import encode_weights
from foreglance.console import progress_bar

RESNET, BACKBONE = Schedule(30, 0.008), Schedule(3, 0.0005)
_MOST_THREADS = 8  # more only wait for each other at this size


def train_activity(
    images: ImageSet,
    architecture: ActivityArchitecture,
    epochs: int | None,
    distil: bool,
    held_out: float,
    seed: int,
) -> ActivityBundle:
    """A fixed number of epochs, so that nothing is chosen on the `held_out` share."""
    torch.set_num_threads(min(torch.get_num_threads(), cores(), _MOST_THREADS))
    training, tests = hold_out(images, held_out, seed)
    if architecture.frozen:
        bundle = _on_frozen_backbones(training, architecture)
    else:
        bundle = _by_gradient(training, architecture, epochs, distil, seed)
    classify = Classifier(bundle)
    return bundle.scored({k: accuracy_of(classify.over(test), test) for k, test in tests.items()})


def _on_frozen_backbones(training: ImageSet, architecture: ActivityArchitecture) -> ActivityBundle:
    backbones = FROZEN_BACKBONES[architecture.backbone or ""]
    network = FrozenNetwork(backbones)
    with progress_bar("Training", len(training)) as advance:
        weights, graph = network.fit(training, cores(), advance)
    sources = (*training.sources, *(each.source for each in backbones))
    manifest = ActivityManifest(architecture=architecture, training_data=sources)
    return ActivityBundle.seal(manifest, encode_weights(weights), graph)


def _by_gradient(
    training: ImageSet,
    architecture: ActivityArchitecture,
    epochs: int | None,
    distil: bool,
    seed: int,
) -> ActivityBundle:
    random, sources = np.random.default_rng(seed), training.sources
    usual = BACKBONE if architecture.backbone else RESNET
    schedule = replace(usual, epochs=epochs or usual.epochs)
    network = new_network(architecture, seed, pretrained=True)
    with progress_bar("Training", schedule.epochs) as advance:
        fit_images(network, training, schedule, random, advance=advance)
    if name := architecture.backbone:
        terms = "Those of the backbone's model card"
        sources += (DataSource(name=name, credit="pretrained", terms=terms, commercial_use=False),)
    if distil:
        pupil_epochs = schedule.epochs * RESNET.epochs // usual.epochs
        network = distilled(
            network, training, replace(RESNET, epochs=pupil_epochs, temperature=3), seed
        )
    return to_bundle(network, sources)


def distilled(
    teacher: ActivityNetwork, images: ImageSet, schedule: Schedule, seed: int
) -> ActivityNetwork:
    """A ResNet-8. The teacher sees each varied picture too, or it would only repeat the labels."""
    random = np.random.default_rng(seed)
    pupil = new_network(
        ActivityArchitecture(classes=images.classes, risks=teacher.architecture.risks), seed
    )
    varied = Augmenter(images, random)

    def batch_of(chosen: Indices) -> tuple[Tensor, Tensor]:
        pictures = as_input(varied(chosen))
        with torch.no_grad():
            taught = teacher(pictures).mean(dim=(2, 3))
        return functional.adaptive_avg_pool2d(pictures, pupil.architecture.size[::-1]), taught

    with progress_bar("Distilling", schedule.epochs) as advance:
        fit(pupil, images.labels, batch_of, schedule, random, advance)
    return pupil
