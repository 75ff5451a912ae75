"""Every JSON message. None has a field that could carry a frame or a position."""

import hashlib
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from foreglance.documents import Document

MAX_MESSAGE_BYTES = 100_000  # AWS IoT Core allows 128 KB
MAX_BLOB_BYTES = 16 * 2**20
MAX_CLIPS = 2000
CHUNKS_PER_REQUEST = 16

Word = Annotated[str, Field(max_length=64)]
Count = Annotated[int, Field(ge=0, le=MAX_CLIPS)]
Number = Annotated[int, Field(ge=0, lt=2**62)]


class Message(Document):
    format: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Blob(Document):
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(gt=0, le=MAX_BLOB_BYTES)

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(sha256=hashlib.sha256(content).hexdigest(), size=len(content))


class GlobalModel(Document):
    version: Number
    weights: Blob


class Notice(Message):
    """The state of the fleet. It is retained, and signed."""

    serial: Number  # grows with every notice
    epoch: Number  # grows with every rollback
    round: Number
    candidate: GlobalModel  # to be scored, and trained from
    approved: GlobalModel | None  # the newest that passed the gate
    cutoff: float = Field(ge=0, le=1)
    plan: dict[str, JsonValue]  # what to train, and how; the link reads only its task
    collect_alerts: bool = False

    @property
    def task(self) -> JsonValue:
        return self.plan.get("task", "intention")

    def invites(self, vehicle: str) -> bool:
        return ticket(self.round, vehicle) <= self.cutoff


def ticket(round_number: int, vehicle: str) -> float:
    """A vehicle's lot in a round. One cutoff then invites any share of any size of fleet."""
    digest = hashlib.sha256(f"{round_number} {vehicle}".encode()).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


class Counts(Document):
    """A model's answers on a vehicle's held-out clips."""

    confusion: tuple[Annotated[tuple[Count, ...], Field(max_length=32)], ...] = Field(max_length=32)
    lead_s: float = Field(ge=0, le=6 * MAX_CLIPS)


class Update(Message):
    round: Number
    weights: Blob  # or, in an activity round, features
    samples: Annotated[Count, Field(gt=0)]
    candidate: Counts
    approved: Counts | None


class Receipt(Message):
    """The update is on the aggregator's disk, or never will be. Either way, stop offering it."""

    round: Number
    refused: Word | None = None


class Want(Message):
    blob: Blob
    chunks: tuple[Number, ...] = Field(max_length=CHUNKS_PER_REQUEST)


class Heartbeat(Message):
    version: Word
    model: Word
    backend: Word
    faults: tuple[Word, ...] = Field(max_length=32)
    certificate_expires: float | None = None


class Certificate(Message):
    pem: str = Field(max_length=8192)


class AlertReport(Message):
    kind: Word
    level: Literal["notice", "warning"]
