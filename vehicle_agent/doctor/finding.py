"""One line of the doctor's answer."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """`fail` keeps the unit from its job. `warn` limits it, or may be only the car's state."""

    check: str
    result: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str = ""
