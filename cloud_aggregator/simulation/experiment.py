"""One seeded run, played a stretch of rounds at a time so that it can stop and go on anywhere."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import safetensors.numpy
from numpy.typing import NDArray

from foreglance.documents import Document
from foreglance.errors import InputError
from foreglance.files import write_atomically

Row = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
Data = TypeVar("Data")
_FORMAT = "progress-1"


@dataclass(frozen=True)
class Progress:
    round: int = 0
    state: dict[str, Arrays] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)  # scores after each stretch

    def save(self, path: Path) -> None:
        parts = list(self.state)
        tensors = {
            f"{index}/{name}": each
            for index, part in enumerate(parts)
            for name, each in self.state[part].items()
        }
        header = json.dumps({"round": self.round, "parts": parts, "rows": self.rows})
        write_atomically(path, safetensors.numpy.save(tensors, {_FORMAT: header}))

    @classmethod
    def load(cls, path: Path) -> "Progress":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()[_FORMAT])
                state: dict[str, Arrays] = {part: {} for part in header["parts"]}
                for key in file.keys():  # noqa: SIM118
                    index, _, name = key.partition("/")
                    state[header["parts"][int(index)]][name] = file.get_tensor(key)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path}: damaged; delete it to play this run again") from error
        return cls(header["round"], state, header["rows"])


class Experiment(Document, ABC, Generic[Data]):
    """Its fields are all its settings."""

    labels: ClassVar[tuple[str, ...]]  # the keys of a row that say what was scored
    curves: ClassVar[tuple[str, ...]]  # those that are plotted against the round

    method: str
    rounds: int
    seed: int

    def essential(self) -> "Experiment[Data]":
        """With defaults for what its method ignores, so that no run is played twice."""
        return self.model_copy(
            update={k: type(self).model_fields[k].default for k in self.ignored()}
        )

    @abstractmethod
    def ignored(self) -> list[str]: ...

    @abstractmethod
    def advance(self, data: Data, progress: Progress) -> Progress: ...
