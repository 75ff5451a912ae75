"""The training loop that central training and every federated method share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from driver_models.adamw import AdamW
from driver_models.datasets.clips import Clip
from driver_models.datasets.fidgets import fidget_clips
from driver_models.datasets.streams import Stream
from driver_models.features.names import STRAIGHT
from driver_models.features.observations import Floats
from driver_models.intention.architecture import Architecture
from driver_models.intention.augment import Batch, Integers, augment
from driver_models.intention.disturb import POSE
from driver_models.intention.loss import intention_loss
from driver_models.intention.mtsct import MTSCT
from driver_models.intention.muon import Muon
from driver_models.intention.recipe import Recipe
from driver_models.intention.streams import StreamWindows
from driver_models.networks import warm_cosine


@dataclass(frozen=True)
class Examples:
    features: Floats
    labels: Integers
    confidences: Floats | None = None

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Examples":
        return cls(
            np.stack([clip.features for clip in clips]),
            np.array([clip.label for clip in clips]),
            np.array([clip.confidence for clip in clips], np.float32),
        )

    def __getitem__(self, chosen: Integers) -> "Examples":
        confidences = None if self.confidences is None else self.confidences[chosen]
        return Examples(self.features[chosen], self.labels[chosen], confidences)

    def __len__(self) -> int:
        return len(self.labels)

    def batches_per_epoch(self, recipe: Recipe) -> int:
        return -(-len(self) // recipe.batch_size)

    def epoch(self, recipe: Recipe, random: np.random.Generator) -> Iterator[Batch]:
        """Batches of nearly equal size, so that no clip is dropped however few there are."""
        for chosen in np.array_split(random.permutation(len(self)), self.batches_per_epoch(recipe)):
            batch = augment(self.features, self.labels, chosen, random)
            weights = None if self.confidences is None else self.confidences[chosen]
            yield replace(batch, weights=weights)


def new_network(architecture: Architecture, seed: int) -> MTSCT:
    torch.manual_seed(seed)
    return MTSCT(architecture)


def descend(network: MTSCT, optimiser: AdamW, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    optimiser.step()


def train(
    clips: Sequence[Clip],
    architecture: Architecture,
    recipe: Recipe,
    seed: int = 0,
    streams: Sequence[Stream] = (),
) -> MTSCT:
    """A fixed number of epochs, so that nothing is chosen on held-out clips."""
    torch.set_num_threads(1)  # more threads only wait for each other at this size
    random = np.random.default_rng(seed)
    fidgets = fidget_clips(clips, round(recipe.fidget_share * len(clips)), random)
    examples = Examples.of([*clips, *fidgets])
    windows = StreamWindows(streams) if streams else None
    network = new_network(architecture, seed)
    seen = [clip.features for clip in clips] + [stream.features for stream in streams]
    network.mute_unseen_inputs(torch.from_numpy(np.concatenate(seen)[None]))
    examples.features[:, :, network.input_gain.eq(0).numpy()] = 0  # or fidgets would unmute them
    network.input_gain.data[POSE] *= recipe.pose_gain
    matrices = network.hidden_matrices() if recipe.muon_rate else []
    others = [each for each in network.parameters() if each not in set(matrices)]
    muon = Muon(matrices)
    optimiser = AdamW(others, weight_decay=recipe.weight_decay)
    steps = recipe.epochs * examples.batches_per_epoch(recipe)
    for step, batch in enumerate(_batches(examples, windows, recipe, random)):
        share = warm_cosine((step + 0.5) / steps)
        optimiser.learning_rate = recipe.learning_rate * share
        descend(
            network, optimiser, intention_loss(network(torch.from_numpy(batch.features)), batch)
        )
        muon.step(recipe.muon_rate * share)
    network.head.bias.data[STRAIGHT] += recipe.caution
    return network.eval()


def _batches(
    examples: Examples, windows: StreamWindows | None, recipe: Recipe, random: np.random.Generator
) -> Iterator[Batch]:
    for _ in range(recipe.epochs):
        if windows is None:
            yield from examples.epoch(recipe, random)
            continue
        with_gaze = windows.lend_gaze(examples.features, examples.labels, random)
        for batch in replace(examples, features=with_gaze).epoch(recipe, random):
            parts = vars(batch).values(), vars(windows.draw(recipe.batch_size, random)).values()
            yield Batch(*map(np.concatenate, zip(*parts, strict=True)))
