"""What differs between the fleet's two kinds of round. All the rest of a round is shared."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import lru_cache
from typing import Protocol

from driver_models.features.names import CLASSES
from driver_models.federated.averaging import average, decode_weights, encode_weights, step_length
from driver_models.federated.plan import ActivityPlan
from driver_models.federated.upload import Upload, bytes_per_image
from fleet_link.messages import Notice, Update

Accepted = Sequence[tuple[Update, float]]  # each with the length of its step


class Task(Protocol):
    classes: int

    def most_bytes(self, notice: Notice, update: Update) -> int: ...

    def inspect(self, notice: Notice, update: Update, content: bytes) -> float:
        """The length of its step. Raises ValueError, with the reason, if it is unusable."""

    def merge(self, notice: Notice, accepted: Accepted, contents: Iterable[bytes]) -> bytes | None:
        """The next candidate, or None while that is still being worked out."""


class Averaging:
    """FedPMR: vehicles send weights."""

    classes = len(CLASSES)

    def __init__(self, weights_of: Callable[[int], bytes]) -> None:
        self._base = lru_cache(maxsize=1)(lambda version: decode_weights(weights_of(version)))

    def most_bytes(self, notice: Notice, update: Update) -> int:
        return notice.candidate.weights.size

    def inspect(self, notice: Notice, update: Update, content: bytes) -> float:
        return step_length(content, self._base(notice.candidate.version))

    def merge(self, notice: Notice, accepted: Accepted, contents: Iterable[bytes]) -> bytes:
        samples, lengths = [each.samples for each, _ in accepted], [each for _, each in accepted]
        base = self._base(notice.candidate.version)
        return encode_weights(average(base, map(decode_weights, contents), samples, lengths))


class KnowledgeTransfer:
    """FedGKT: vehicles send features. Training on them takes minutes, so it has its own thread."""

    def __init__(self, weights_of: Callable[[int], bytes], plan: ActivityPlan) -> None:
        self._weights_of, self._plan = weights_of, plan
        self.classes = len(plan.architecture.classes)
        self._round = 0
        self._trained: Future[bytes] = Future()

    def most_bytes(self, notice: Notice, update: Update) -> int:
        return update.samples * bytes_per_image(self.classes)

    def inspect(self, notice: Notice, update: Update, content: bytes) -> float:
        Upload.decode(content, update.samples, self.classes)
        return 0.0

    def merge(self, notice: Notice, accepted: Accepted, contents: Iterable[bytes]) -> bytes | None:
        if self._round != notice.round:
            uploads = [
                Upload.decode(content, update.samples, self.classes)
                for (update, _), content in zip(accepted, contents, strict=True)
            ]
            self._round, self._trained = notice.round, Future()
            job = self._trained, self._weights_of(notice.candidate.version), uploads, notice.round
            threading.Thread(target=self._train, args=job, daemon=True).start()
        return self._trained.result() if self._trained.done() else None

    def _train(self, into: Future[bytes], base: bytes, uploads: list[Upload], number: int) -> None:
        try:
            from driver_models.federated.fedgkt import train_on_server

            weights = train_on_server(self._plan, decode_weights(base), uploads, number)
            into.set_result(encode_weights(weights))
        except Exception as error:
            into.set_exception(error)
