"""Both sides of a FedGKT round (He, Annavaram and Avestimehr, 2020).

A vehicle needs the server's network to score it, so it works out the server's logits for its own
images instead of being sent them.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from driver_models.activity.network import ActivityNetwork
from driver_models.activity.training import (
    Schedule,
    as_input,
    device,
    fit,
    fit_images,
    logits_for,
    new_network,
    outputs,
)
from driver_models.activity.upload import Upload, own_part
from driver_models.datasets.images import ImageSet, Indices
from driver_models.federated.rounds import Round
from driver_models.networks import load_into, weights_of
from driver_models.tasks.activity.plan import ActivityPlan
from driver_models.weights import Weights

_VARIATION = 0.2  # a vehicle takes too few steps to learn from more


def assemble(plan: ActivityPlan, *parts: Weights, server: bool = True) -> ActivityNetwork:
    """Later parts replace earlier ones. What none of them has is as new."""
    network = new_network(plan.architecture.model_copy(update={"server": server}), plan.seed)
    wanted = network.state_dict()
    return load_into(network, {k: v for part in parts for k, v in part.items() if k in wanted})


def train_alone(plan: ActivityPlan, start: Weights, images: ImageSet, at: Round) -> Weights:
    network = assemble(plan, start, server=False)
    fit_images(network, images, _schedule(plan, at.number), np.random.default_rng(at.seed))
    return weights_of(network)


def train_with_server(
    plan: ActivityPlan, start: Weights, images: ImageSet, at: Round
) -> tuple[Weights, Upload]:
    """Equation 4. A vehicle does not listen to a server that has not learned yet."""
    network, random = assemble(plan, start), np.random.default_rng(at.seed)
    taught = logits_for(network, images.pixels) if at.proven else None
    fit_images(network.on_vehicle(), images, _schedule(plan, at.number), random, taught)
    return own_part(weights_of(network)), upload_of(network, images)


def upload_of(network: ActivityNetwork, images: ImageSet) -> Upload:
    features, logits = [], []
    for batch in outputs(network.extractor, images.pixels):
        with torch.no_grad():
            logits.append(network.head.eval()(batch).mean(dim=(2, 3)).cpu())
        features.append(batch.permute(0, 2, 3, 1).half().cpu())
    return Upload(torch.cat(features).numpy(), torch.cat(logits).numpy(), images.labels)


def train_on_server(plan: ActivityPlan, shared: Weights, pool: Upload, number: int) -> Weights:
    """Equation 3."""
    random = np.random.default_rng(Round(number, "server").seed)
    taught = torch.tensor(pool.logits, device=device()).float()

    def batch_of(chosen: Indices) -> tuple[Tensor, Tensor]:
        return as_input(pool.features[chosen]), taught[chosen]

    network = assemble(plan, shared)
    schedule = replace(_schedule(plan, number), epochs=2 * plan.epochs)  # a server has the power
    fit(network.server, pool.labels, batch_of, schedule, random)
    return weights_of(network)


def _schedule(plan: ActivityPlan, number: int) -> Schedule:
    span = ((number - 1) / plan.rounds, number / plan.rounds) if plan.rounds else (0.0, 1.0)
    return Schedule(plan.epochs, plan.learning_rate, span, _VARIATION)
