"""A vehicle's part of a FedPMR round: mix the global model into the personal one, then train."""

import numpy as np
import torch
from torch import Tensor

from driver_models.features.names import GROUPS, group_columns
from driver_models.federated.local import LocalRound, Personal
from driver_models.federated.plan import Plan
from driver_models.intention.architecture import Architecture
from driver_models.intention.augment import Batch
from driver_models.intention.bundle import Bundle
from driver_models.intention.loss import intention_loss
from driver_models.intention.mtsct import MTSCT
from driver_models.intention.training import new_network
from driver_models.networks import load_into, weights_of
from driver_models.weights import Weights

REFIT_EVERY = 4  # rounds; fitting the coefficients costs about as much as the training itself
UNSEEN_SHARE, MIXING_EPOCHS = 0.2, 2
HALF_TRUSTED_CLIPS = 15  # with this many, a personal model gets half its share of the mix
_BANDWIDTHS = torch.tensor([10.0, 15.0, 20.0, 50.0])  # FedPHP's; the paper names no kernel


def bundle_of(plan: Plan, weights: Weights) -> Bundle:
    """For Python callers; `docs/python.md` has an example."""
    return Bundle.of(plan.manifest, weights)


def initial_weights(architecture: Architecture, seed: int = 0) -> Weights:
    """Inputs that a fleet may lack start with a gain of 0, until some vehicle trains on them."""
    network = new_network(architecture, seed)
    network.input_gain.data[group_columns(*(group for group in GROUPS if group != "face"))] = 0
    return weights_of(network)


def local_round(local: LocalRound, shared: Weights, personal: Personal | None) -> Personal:
    plan, network = local.plan, local.network
    teacher = load_into(MTSCT(plan.architecture), shared)
    mixed, coefficients = shared, {}
    if personal:
        coefficients = personal.coefficients if plan.mixing_rate else {}
        if plan.mixing_rate and local.number % REFIT_EVERY == 0 and len(local.examples) > 1:
            coefficients = refit_coefficients(local, shared, coefficients)
        mixed = mixed_model(
            plan,
            local.number,
            len(local.examples),
            shared,
            Personal(personal.weights, coefficients),
        )

    def aligned_loss(batch: Batch) -> Tensor:
        """Equation 8."""
        features = torch.from_numpy(batch.features)
        own = network.represent(features)
        with torch.no_grad():
            reference = teacher.represent(features)
        task = intention_loss(network.head(own), batch)
        return (1 - plan.mmd_weight) * task + plan.mmd_weight * mmd(own, reference)

    trained = local.train(mixed, aligned_loss if plan.mmd_weight else local.loss)
    return Personal(trained, coefficients)


def mixed_model(plan: Plan, number: int, clips: int, shared: Weights, own: Personal) -> Weights:
    """What a vehicle trains from, and what the paper scores."""
    own_share = plan.momentum * min(number, plan.last_round) / (2 * plan.last_round)  # equation 6
    trust = clips / (clips + HALF_TRUSTED_CLIPS)  # a few clips lack whole classes
    return mix(shared, own.weights, own.coefficients, own_share, trust)


def mix(
    shared: Weights,
    own: Weights,
    coefficients: dict[str, float],
    own_share: float,
    trust: float = 1,
) -> Weights:
    """Equations 4 and 6 in one step. Normalisation statistics stay the driver's own."""
    mixed = dict(own)
    for name in (name for name in own if ".running_" not in name):
        kept = trust * (1 - coefficients.get(_layer(name), 1.0) * (1 - own_share))
        mixed[name] = shared[name] + np.float32(kept) * (own[name] - shared[name])
    return mixed


def mmd(own: Tensor, reference: Tensor) -> Tensor:
    """Equation 7, between each clip's mean representation under the two models."""
    both = torch.cat([own.mean(dim=1), reference.mean(dim=1)])
    lengths = both.square().sum(dim=1)
    distances = (lengths[:, None] + lengths - 2 * both @ both.T).clamp(min=0)
    kernel = torch.exp(-distances[:, :, None] / (2 * _BANDWIDTHS)).sum(dim=2)
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(len(own)) / len(own)
    return signs @ kernel @ signs


def refit_coefficients(
    local: LocalRound, shared: Weights, coefficients: dict[str, float]
) -> dict[str, float]:
    """The personal model has learned every clip, so on them it would always win. A stand-in is
    trained without some, and the coefficients are fitted on those. No clip is lost to training."""
    order = local.random.permutation(len(local.examples))
    unseen, seen = np.split(order, [max(int(UNSEEN_SHARE * len(order)), 1)])
    stand_in = local.train(shared, local.loss, examples=local.examples[seen])
    for batch in local.batches(MIXING_EPOCHS, local.examples[unseen]):
        coefficients = step_coefficients(local, batch, shared, Personal(stand_in, coefficients))
    return coefficients


def step_coefficients(
    local: LocalRound, batch: Batch, shared: Weights, own: Personal
) -> dict[str, float]:
    """Equation 5, with the gradient summed over each layer."""
    network = load_into(local.network, mix(shared, own.weights, own.coefficients, 0))
    network.zero_grad()
    local.loss(batch).backward()  # type: ignore[no-untyped-call]
    stepped = {_layer(name): 1.0 for name, _ in network.named_parameters()} | own.coefficients
    for name, parameter in network.named_parameters():
        assert parameter.grad is not None
        slope = np.vdot(shared[name] - own.weights[name], parameter.grad.numpy())
        stepped[_layer(name)] -= local.plan.mixing_rate * float(slope)
    return {layer: min(max(value, 0.0), 1.0) for layer, value in stepped.items()}


def _layer(parameter_name: str) -> str:
    return parameter_name.removesuffix(".weight").removesuffix(".bias")
