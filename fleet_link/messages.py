"""Every JSON message. None has a field that could carry a frame or a position.

Unknown fields are ignored, so a message can grow. Units of version 0.1 refuse them, though: what
is new for vehicles goes in a message of its own, on its own topic, while such units are about.
"""

import hashlib
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from fleet_link.topics import FIRST_TASK, NAME_PATTERN
from foreglance.documents import Document

MAX_MESSAGE_BYTES = 100_000  # AWS IoT Core allows 128 KB
MAX_BLOB_BYTES = 16 * 2**20
MAX_CLIPS = 2000
CHUNKS_PER_REQUEST = 16
MOST_REVOCATIONS = 500  # of each kind, in one message


class Refused(Exception):
    """A message that must not be acted on. The text is short enough for a status table."""


def printable(text: str) -> str:
    """Without escape codes, line breaks or changes of direction, which could forge a display."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


Word = Annotated[str, Field(max_length=64), AfterValidator(printable)]
Count = Annotated[int, Field(ge=0, le=MAX_CLIPS)]
Number = Annotated[int, Field(ge=0, lt=2**62)]


class Part(Document):
    model_config = ConfigDict(extra="ignore")


class Message(Part):
    format: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Blob(Part):
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(gt=0, le=MAX_BLOB_BYTES)

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(sha256=hashlib.sha256(content).hexdigest(), size=len(content))

    def is_of(self, content: bytes) -> bool:
        return len(content) == self.size and hashlib.sha256(content).hexdigest() == self.sha256


class GlobalModel(Part):
    version: Number
    weights: Blob


class RoundAnnouncement(Message):
    """The state of one task's rounds. It is retained, and signed."""

    serial: Number  # grows with every announcement
    epoch: Number  # grows with every rollback or restore
    round: Number
    candidate: GlobalModel  # to be scored, and trained from
    approved: GlobalModel | None  # the newest that passed the gate
    cutoff: float = Field(ge=0, le=1)
    plan: dict[str, JsonValue]  # what to train, and how; the link reads only its task
    collect_alerts: bool = False

    @property
    def task(self) -> str:
        return str(self.plan.get("task", FIRST_TASK))

    def is_older_than(self, other: "RoundAnnouncement") -> bool:
        """A rollback goes back to an older version, but on to a newer epoch."""
        ours, theirs = ((each.epoch, each.candidate.version) for each in (self, other))
        return self.serial < other.serial or ours < theirs

    def invites(self, vehicle: str) -> bool:
        return ticket(self.round, vehicle) <= self.cutoff


def ticket(round_number: int, vehicle: str) -> float:
    """A vehicle's lot in a round. One cutoff then invites any share of any size of fleet."""
    digest = hashlib.sha256(f"{round_number} {vehicle}".encode()).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


class Counts(Part):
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


class ChunkRequest(Message):
    blob: Blob
    chunks: tuple[Number, ...] = Field(max_length=CHUNKS_PER_REQUEST)


class Start(Part):
    """Which start of its link a unit is in. Two units with one name repeat each other's numbers."""

    number: Number
    id: Word


class SelfScore(Part):
    """How the serving model has done on the road, against the unit's own labels."""

    seconds: float = Field(ge=0, le=1e7)
    manoeuvres: int = Field(ge=0, le=10**6)
    foreseen: int = Field(ge=0, le=10**6)
    lead_s: float = Field(ge=0, le=1e7)
    false_notices: int = Field(ge=0, le=10**7)


class Heartbeat(Message):
    model_config = ConfigDict(protected_namespaces=())

    version: Word
    model: Word
    backend: Word
    faults: tuple[Word, ...] = Field(max_length=32)
    certificate_expires: float | None = None
    start: Start | None = None
    # For each task that the unit trains, a number that grows by one with each sample it adds.
    newest_sample: Annotated[dict[Word, Number], Field(max_length=16)] | None = None
    self_score: SelfScore | None = None
    model_name: Word | None = None  # such as "personal, from version 6"
    stopping: bool = False  # the last before a clean stop


class Revocations(Message):
    """The latest that the fleet has shut out. It is retained and signed, and vehicles keep it, so
    that an aggregator restored from a backup can learn it again."""

    vehicles: tuple[Annotated[str, Field(pattern=NAME_PATTERN)], ...]
    certificates: tuple[Annotated[str, Field(pattern=r"^[1-9][0-9]{0,47}$")], ...]  # serial numbers

    def forgets(self, earlier: "Revocations") -> bool:
        """Whether it lacks an entry of `earlier` that it has room for."""
        lists = (self.vehicles, earlier.vehicles), (self.certificates, earlier.certificates)
        return any(len(now) < MOST_REVOCATIONS and set(then) - set(now) for now, then in lists)


class Certificate(Message):
    pem: str = Field(max_length=8192)


class AlertReport(Message):
    """All that a unit of version 0.1 says of a warning."""

    kind: Word
    level: Literal["notice", "warning"]
