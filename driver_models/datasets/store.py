"""What a unit needs of any task's samples."""

from typing import NamedTuple, Protocol


class Census(NamedTuple):
    newest: int  # grows with every sample that is added
    training: int  # how many are not held out


class SampleStore(Protocol):
    def census(self) -> Census: ...

    def repair(self) -> None:
        """Sets aside what a power cut has damaged."""
