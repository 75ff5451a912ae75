"""Two causal ways from (batch, ticks, FEATURES) to (batch, tokens, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from driver_models.features.names import FEATURES
from driver_models.intention.architecture import (
    CONTEXT_TOKENS,
    PAPER_INPUTS,
    SPEED,
    SPEED_CHANGE_GAIN,
    SPEED_KNOWN,
    Architecture,
)


class SeparableEmbedding(nn.Module):
    """The paper's: one convolution along time, shared by its 18 variables, then one across them."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        maps, width = architecture.temporal_maps, architecture.width
        self.layers = nn.Sequential(
            nn.ZeroPad2d((7, 0, 0, 0)),
            nn.Conv2d(1, maps, (1, 8)),
            nn.BatchNorm2d(maps),
            nn.GELU(),
            nn.Conv2d(maps, width, (len(PAPER_INPUTS), 1)),
            nn.BatchNorm2d(width),
            nn.GELU(),
        )

    def forward(self, features: Tensor, gain: Tensor) -> Tensor:
        variables = (features * gain).transpose(1, 2)[:, PAPER_INPUTS]
        tokens: Tensor = self.layers(variables[:, None]).flatten(2).transpose(1, 2)
        return tokens


class StridedEmbedding(nn.Module):
    """Fewer tokens, and no batch statistics for a fleet to disagree about.

    Both convolutions are written as matrix products, which train several times faster at this size.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.stride, width = architecture.ticks_per_token, architecture.width
        self.ticks = nn.Linear(self.stride * len(FEATURES), width)
        self.peaks = bool(architecture.peaks)
        self.context = nn.Linear((CONTEXT_TOKENS + self.peaks) * width, width)
        self.speed_ticks = architecture.speed_ticks()
        inputs = len(SPEED_CHANGE_GAIN)
        self.speed_change = nn.Linear(inputs, width) if architecture.speed_change else None

    def forward(self, features: Tensor, gain: Tensor) -> Tensor:
        patches = features.reshape(features.shape[0], -1, self.ticks.in_features)
        weight = self.ticks.weight * gain.repeat(self.stride)
        tokens = functional.linear(patches, weight, self.ticks.bias)
        if self.speed_change is not None:
            now, then = self.speed_ticks
            speed, known = features[:, :, SPEED] * gain[SPEED], features[:, :, SPEED_KNOWN]
            change = (speed[:, now] - speed[:, then]) * known[:, now] * known[:, then]
            tokens = tokens + self.speed_change(change * torch.from_numpy(SPEED_CHANGE_GAIN))
        tokens = functional.gelu(tokens)
        count = tokens.shape[1]
        padded = functional.pad(tokens, (0, 0, CONTEXT_TOKENS - 1, 0))
        seen = [padded[:, lag : lag + count] for lag in range(CONTEXT_TOKENS)]
        if self.peaks:
            seen.append(tokens.cummax(dim=1).values)
        return functional.gelu(self.context(torch.cat(seen, dim=2)))
