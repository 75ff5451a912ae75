"""What every method has on a vehicle: a seeded network, the driver's clips and an optimiser."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from driver_models.adamw import AdamW
from driver_models.federated.plan import Plan
from driver_models.federated.rounds import Personal, Round
from driver_models.intention.augment import Batch
from driver_models.intention.loss import intention_loss
from driver_models.intention.recipe import Recipe
from driver_models.intention.training import Examples, descend, new_network
from driver_models.networks import load_into, weights_of
from driver_models.weights import Weights

__all__ = ["LocalRound", "Personal"]

Loss = Callable[[Batch], Tensor]
_RECIPE = Recipe()


class LocalRound:
    def __init__(self, plan: Plan, examples: Examples, number: int, vehicle: str) -> None:
        torch.set_num_threads(1)
        seed = Round(number, vehicle).seed
        self.plan, self.examples, self.number, self.vehicle = plan, examples, number, vehicle
        self.random = np.random.default_rng(seed)
        self.network = new_network(plan.architecture, seed)

    def batches(self, epochs: int, examples: Examples | None = None) -> Iterator[Batch]:
        for _ in range(epochs):
            yield from (examples or self.examples).epoch(_RECIPE, self.random)

    def loss(self, batch: Batch) -> Tensor:
        return intention_loss(self.network(torch.from_numpy(batch.features)), batch)

    def optimiser(self) -> AdamW:
        return AdamW(self.network.parameters(), self.plan.learning_rate)

    def train(
        self,
        start: Weights,
        loss: Loss,
        epochs: int | None = None,
        examples: Examples | None = None,
    ) -> Weights:
        load_into(self.network, start).train()
        optimiser = self.optimiser()
        for batch in self.batches(epochs or self.plan.epochs, examples):
            descend(self.network, optimiser, loss(batch))
        return weights_of(self.network)

    def held_near(self, anchor: Weights, strength: float) -> Loss:
        """The task's loss plus `strength` / 2 times the squared distance from `anchor`."""
        names, parameters = zip(*self.network.named_parameters(), strict=True)
        centre = torch.from_numpy(np.concatenate([anchor[name] for name in names], axis=None))

        def loss(batch: Batch) -> Tensor:
            flat = torch.nn.utils.parameters_to_vector(parameters)
            return self.loss(batch) + strength / 2 * (flat - centre).square().sum()

        return loss

    def one_step_ahead(self, rate: float) -> Loss:
        """The loss after a step on another batch. That step is a constant, so of first order."""
        others = self.batches(self.plan.epochs)

        def loss(batch: Batch) -> Tensor:
            ahead, features = self._stepped(next(others), rate), torch.from_numpy(batch.features)
            return intention_loss(torch.func.functional_call(self.network, ahead, features), batch)

        return loss

    def adapted(self, start: Weights, rate: float) -> Weights:
        """After one step of plain descent."""
        load_into(self.network, start)
        stepped = self._stepped(next(self.batches(1)), rate)
        return start | {name: each.detach().numpy() for name, each in stepped.items()}

    def _stepped(self, batch: Batch, rate: float) -> dict[str, Tensor]:
        named = dict(self.network.named_parameters())
        slopes = torch.autograd.grad(self.loss(batch), list(named.values()))
        return {name: named[name] - rate * slope for name, slope in zip(named, slopes, strict=True)}
