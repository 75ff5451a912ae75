"""MTSCT, the convolution-transformer of the FedPMR paper. No output sees a later second."""

import torch
from torch import Tensor, nn

from driver_models.features.names import CLASSES, FEATURES, WINDOW_SECONDS, WINDOW_TICKS
from driver_models.intention.architecture import Architecture
from driver_models.intention.embeddings import SeparableEmbedding, StridedEmbedding


class MTSCT(nn.Module):
    """Maps (batch, WINDOW_TICKS, FEATURES) to logits (batch, WINDOW_SECONDS, CLASSES)."""

    positions: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width, tokens = architecture.width, WINDOW_TICKS // architecture.ticks_per_token
        positions = torch.from_numpy(architecture.positions())
        self.register_buffer("positions", positions, persistent=False)
        self.input_gain = nn.Parameter(torch.ones(len(FEATURES)))
        embedding = SeparableEmbedding if architecture.temporal_maps else StridedEmbedding
        self.embedding = embedding(architecture)
        self.attention = _CausalAttention(tokens, width, architecture.heads)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, architecture.feed_forward),
            nn.ReLU(),
            nn.Linear(architecture.feed_forward, width),
            nn.Dropout(architecture.dropout),
        )
        self.output_norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, len(CLASSES))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(self.represent(features))
        return logits

    def represent(self, features: Tensor) -> Tensor:
        """What the head sees: (batch, WINDOW_SECONDS, width)."""
        tokens = self.embedding(features, self.input_gain)
        tokens = self.attention_norm(tokens + self.attention(tokens + self.positions))
        tokens = self.output_norm(tokens + self.feed_forward(tokens))
        seconds: Tensor = tokens.reshape(tokens.shape[0], WINDOW_SECONDS, -1, tokens.shape[2])
        return seconds.mean(dim=2)

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that map one wide layer to another."""
        layers = [each for each in self.modules() if isinstance(each, nn.Linear)]
        return [each.weight for each in layers if min(each.weight.shape) > len(CLASSES)]

    def mute_unseen_inputs(self, features: Tensor) -> None:
        """An input that the data lacks gets no gradient, so it stays mute until it appears."""
        self.input_gain.data *= features.flatten(0, 1).ne(0).any(dim=0)


class _CausalAttention(nn.Module):
    """Equations 13 and 14. The relative bias comes after the softmax, so it needs its own mask."""

    distances: Tensor
    past: Tensor

    def __init__(self, tokens: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.relative_bias = nn.Parameter(torch.zeros(heads, tokens))
        self.norm = nn.LayerNorm(width)
        distances = torch.arange(tokens)[:, None] - torch.arange(tokens)
        self.register_buffer("distances", distances.clamp(min=0), persistent=False)
        self.register_buffer("past", (distances >= 0).float(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, count, width = tokens.shape
        projected = self.project(tokens).reshape(batch, count, 3 * self.heads, width // self.heads)
        query, key, value = projected.transpose(1, 2).chunk(3, dim=1)
        scores = query @ key.transpose(2, 3) * (width // self.heads) ** -0.5 + self.past.log()
        weights = scores.softmax(dim=3) + self.relative_bias[:, self.distances] * self.past
        mixed: Tensor = self.norm((weights @ value).transpose(1, 2).reshape(batch, count, width))
        return mixed
