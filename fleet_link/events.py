"""Warnings and driving time on their way to the aggregator, exactly once.

A unit numbers its entries within each run of its agent, and sends the oldest that have no receipt.
The aggregator keeps the highest number that it has stored, and passes over those up to it.
"""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field

from fleet_link.messages import Message, Number, Part, Word, printable

BATCH, RECEIPT = "events", "events-receipt"  # the kinds of their topics
MOST_ENTRIES, MOST_SAMPLES = 500, 100
EARLIEST = 1735689600.0  # 2025: a clock that reads less was never set

# Whose clock dated an entry. Where the unit's was impossible, the time is the latest possible.
Clock = Literal["server", "unit", "estimated"]
Sides = Literal["none", "left", "right", "both"]
Name = Annotated[Word, Field(min_length=1)]
Label = Annotated[str, Field(max_length=64)]  # only ever shown as HTML or JSON, so not cleaned
Seconds = Annotated[float, Field(ge=0, le=86400)]
Measure = Annotated[float, Field(ge=-1e4, le=1e4)]
_Sample = TypeVar("_Sample")
Series = Annotated[tuple[_Sample | None, ...], Field(max_length=MOST_SAMPLES)]


class Signals(Part):
    """Even samples from round a warning. `None` is unknown, and left is positive."""

    start_s: float = Field(ge=-60, le=0)  # from the warning
    step_s: float = Field(ge=0.01, le=10)
    eye_openness: Series[Measure] = ()  # 1 is this driver's open eye
    shut_below: Measure | None = None
    gaze_yaw_deg: Series[Measure] = ()  # of the head, where the eyes are not seen
    gaze_pitch_deg: Series[Measure] = ()
    zone: Series[Label] = ()
    activity: Series[Label] = ()
    drowsiness: Series[Measure] = ()
    speed_kmh: Series[Measure] = ()
    turn_signal: Series[Sides] = ()
    blind_spot: Series[Sides] = ()
    lane_offset: Series[Measure] = ()  # from the lane's middle, in lane widths


class Event(Part):
    kind: Name
    message: Annotated[str, Field(max_length=200), AfterValidator(printable)]
    stage: int = Field(default=1, ge=1, le=100)
    side: Literal["left", "right"] | None = None
    held_s: Seconds | None = None
    limit_s: Seconds | None = None
    model: Word | None = None
    signals: Signals


class Entry(Part):
    """A warning, or a stretch of driving."""

    number: Number
    time: float
    clock: Clock
    driver: Name
    driven_s: Seconds = 0
    event: Event | None = None


class Batch(Message):
    """One without entries asks for the time."""

    request: Word
    run: Word = ""
    entries: tuple[Entry, ...] = Field(default=(), max_length=MOST_ENTRIES)


class BatchReceipt(Message):
    """The batch is on the aggregator's disk."""

    request: Word
    time: float = Field(ge=0, lt=2**35)  # a later one could not be written as a date
