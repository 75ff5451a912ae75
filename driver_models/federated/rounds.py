"""A federated round, for any task. A `Strategy` has both sides of it.

A unit calls `fit`, and the aggregator calls `inspect` and `aggregate`. `play_round` calls the same
three in one process, and passes between them only what the link would carry.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

from driver_models.federated.averaging import average, step_length
from driver_models.weights import Weights, decode_weights, encode_weights

P = TypeVar("P")  # a plan
S = TypeVar("S")  # a vehicle's training samples


@dataclass(frozen=True)
class Personal:
    """What a vehicle keeps between rounds."""

    weights: Weights
    coefficients: dict[str, float] = field(default_factory=dict)  # φ; 1 takes a global layer whole


@dataclass(frozen=True)
class Federation:
    shared: Weights  # the global model
    personal: dict[str, Personal] = field(default_factory=dict)

    def own(self, vehicle: str) -> Weights:
        return self.personal[vehicle].weights if vehicle in self.personal else self.shared

    def seen_by(self, vehicle: str) -> "Federation":
        own = {vehicle: self.personal[vehicle]} if vehicle in self.personal else {}
        return Federation(self.shared, own)


class Round(NamedTuple):
    """Which round it is, and for which vehicle."""

    number: int
    vehicle: str
    proven: bool = True  # whether the global model has learned enough to teach

    @property
    def seed(self) -> int:
        """Fixed, so that a round that was cut off gives the same result when run again."""
        return crc32(f"{self.number} {self.vehicle}".encode())


class Trained(NamedTuple):
    personal: Personal
    upload: bytes
    samples: int


class Accepted(NamedTuple):
    """An upload that has passed `inspect`."""

    vehicle: str
    samples: int
    length: float


class Strategy(ABC, Generic[P, S]):
    """Unless it says otherwise, vehicles upload weights and the server takes a bounded average.

    Only `fit` and `models` may need torch, and a `slow` strategy's `aggregate`.
    """

    averages = True
    slow = False  # whether `aggregate` takes minutes

    @abstractmethod
    def fit(self, plan: P, samples: S, state: Federation, at: Round) -> Trained: ...

    def models(self, plan: P, samples: S, state: Federation, at: Round) -> dict[str, Weights]:
        """What a vehicle could run. The first is the one that the method's authors score."""
        return {"global": state.shared, "trained": state.own(at.vehicle)}

    def global_model(self, plan: P, state: Federation, vehicle: str) -> Weights:
        """The fleet's model as this vehicle would run it, which is what the gate judges."""
        return state.shared

    def suits_any_vehicle(self, plan: P) -> bool:
        """Whether the global model can serve a vehicle that has never trained."""
        return True

    def most_bytes(self, plan: P, shared: Weights, samples: int) -> int:
        return len(encode_weights(shared))

    def inspect(self, plan: P, shared: Weights, samples: int, content: bytes) -> float:
        """The length of an upload's step. Raises ValueError, with the reason, if it is unusable."""
        return step_length(content, shared)

    def aggregate(
        self,
        plan: P,
        shared: Weights,
        number: int,
        accepted: Sequence[Accepted],
        contents: Iterable[bytes],
    ) -> Weights:
        """The next global model."""
        if not self.averages:
            return shared
        _, samples, lengths = zip(*accepted, strict=True)
        return average(shared, map(decode_weights, contents), samples, lengths)


def play_round(
    strategy: Strategy[P, S], plan: P, state: Federation, invited: Mapping[str, S], number: int
) -> Federation:
    """As a fleet plays it, with the same bounds and refusals."""
    trained = fit_all(strategy, plan, state, invited, number)
    return close_round(strategy, plan, state, trained, number)


def fit_all(
    strategy: Strategy[P, S], plan: P, state: Federation, invited: Mapping[str, S], number: int
) -> dict[str, Trained]:
    return {
        name: strategy.fit(plan, samples, state.seen_by(name), Round(number, name, number > 1))
        for name, samples in sorted(invited.items())
    }


def close_round(
    strategy: Strategy[P, S],
    plan: P,
    state: Federation,
    trained: Mapping[str, Trained],
    number: int,
) -> Federation:
    accepted, shared = [], state.shared
    for name, each in trained.items():
        with suppress(ValueError):
            length = strategy.inspect(plan, shared, each.samples, each.upload)
            accepted.append(Accepted(name, each.samples, length))
    if accepted:
        contents = (trained[each.vehicle].upload for each in accepted)
        shared = strategy.aggregate(plan, shared, number, accepted, contents)
    return Federation(shared, state.personal | {name: trained[name].personal for name in trained})
