"""Between a network and its weights as plain arrays."""

from typing import TypeVar

import torch
from torch import nn

from driver_models.federated.averaging import Weights

Network = TypeVar("Network", bound=nn.Module)


def weights_of(network: nn.Module) -> Weights:
    tensors = network.state_dict().items()
    return {name: each.cpu().numpy().copy() for name, each in tensors if each.is_floating_point()}


def load_into(network: Network, weights: Weights) -> Network:
    tensors = {name: torch.tensor(values) for name, values in weights.items()}
    network.load_state_dict(network.state_dict() | tensors)
    return network.eval()
