"""The training loop that central training, distillation and both sides of FedGKT share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from driver_models.activity.architecture import ActivityArchitecture
from driver_models.activity.augment import Augmenter
from driver_models.activity.network import ActivityNetwork
from driver_models.adamw import AdamW
from driver_models.datasets.images import ImageSet, Indices, Pixels
from driver_models.networks import warm_cosine

cv2.setNumThreads(0)  # its threads would spin on torch's cores, for pictures too small to share

_BATCH, _SMOOTHING, _WEIGHT_DECAY = 64, 0.1, 0.1

# For some of the examples: the network's input, and a teacher's logits if there is one.
Batches = Callable[[Indices], tuple[Tensor, Tensor | None]]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    span: tuple[float, float] = (0.0, 1.0)  # the part of the warm-up and decay that these cover
    variation: float = 1.0  # how strongly pictures are varied
    temperature: float = 1.0  # at which a teacher is heard


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def new_network(
    architecture: ActivityArchitecture, seed: int, pretrained: bool = False
) -> ActivityNetwork:
    torch.manual_seed(seed)
    network = ActivityNetwork(architecture, pretrained)
    return network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def as_input(values: NDArray[Any]) -> Tensor:
    """From (batch, rows, columns, channels), which stays their order in memory."""
    return torch.tensor(values, device=device()).permute(0, 3, 1, 2).float()


def outputs(network: nn.Module, inputs: NDArray[Any]) -> Iterator[Tensor]:
    """A batch at a time."""
    network.eval()
    for start in range(0, len(inputs), _BATCH):
        with torch.no_grad():
            batch = network(as_input(inputs[start : start + _BATCH]))
        yield batch


def logits_for(network: nn.Module, inputs: NDArray[Any]) -> Tensor:
    return torch.cat([maps.mean(dim=(2, 3)) for maps in outputs(network, inputs)])


def transfer_loss(
    logits: Tensor, labels: Tensor, taught: Tensor | None, temperature: float
) -> Tensor:
    """Equations 3 and 4 of the FedGKT paper: cross-entropy, plus KL from the other side.

    The KL counts only for samples that the other side knows better. Early on it knows little, and
    would hold this side back.
    """
    loss = functional.cross_entropy(logits, labels, label_smoothing=_SMOOTHING)
    if taught is None:
        return loss
    own, other = ((each / temperature).log_softmax(dim=1) for each in (logits, taught))
    knows_better = (other > own).gather(1, labels[:, None])
    divergence = functional.kl_div(own, other, reduction="none", log_target=True)
    return loss + temperature**2 * (divergence * knows_better).sum(dim=1).mean()


def fit(
    network: nn.Module,
    labels: Indices,
    batch_of: Batches,
    schedule: Schedule,
    random: np.random.Generator,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    network.train()
    optimiser = AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    size = min(max(len(labels) // 25, 16), _BATCH)  # a vehicle's few images still make many steps
    batches, targets = -(-len(labels) // size), torch.tensor(labels, device=device())
    places = iter(np.linspace(*schedule.span, schedule.epochs * batches + 2)[1:])
    for epoch in range(schedule.epochs):
        for step, chosen in enumerate(np.array_split(random.permutation(len(labels)), batches), 1):
            optimiser.learning_rate = schedule.learning_rate * warm_cosine(next(places))
            inputs, taught = batch_of(chosen)
            optimiser.zero_grad()
            loss = transfer_loss(
                network(inputs).mean(dim=(2, 3)), targets[chosen], taught, schedule.temperature
            )
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            advance(epoch + step / batches)
    network.eval()


def fit_images(
    network: nn.Module,
    images: ImageSet,
    schedule: Schedule,
    random: np.random.Generator,
    taught: Tensor | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    """`taught` has a teacher's logits for each of the images."""
    varied: Callable[[Indices], Pixels] = Augmenter(images, random, schedule.variation)

    def batch_of(chosen: Indices) -> tuple[Tensor, Tensor | None]:
        return as_input(varied(chosen)), None if taught is None else taught[chosen]

    fit(network, images.labels, batch_of, schedule, random, advance)
