"""Topics. The broker's ACL ties the vehicle in a topic to the name in a certificate."""

import re
from typing import Literal, NamedTuple

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
NAME_RULE = "up to 64 of A to Z, digits, '.', '_' and '-', starting with a letter or digit"
AGGREGATOR = "aggregator"

# Each task has its own rounds. The last level of its topics is its prefix, then the kind.
TaskName = Literal["intention", "activity"]
PREFIXES: dict[TaskName, str] = {"intention": "", "activity": "activity."}


class Packet(NamedTuple):
    topic: str
    payload: bytes

    @property
    def kind(self) -> str:
        return self.topic.rpartition("/")[2].removeprefix(PREFIXES[self.task])

    @property
    def task(self) -> TaskName:
        last = self.topic.rpartition("/")[2]
        return "activity" if last.startswith(PREFIXES["activity"]) else "intention"

    @property
    def vehicle(self) -> str:
        return self.topic.split("/")[-2]


def is_vehicle_name(name: str) -> bool:
    return bool(re.fullmatch(NAME_PATTERN, name)) and name != AGGREGATOR


def notice(task: TaskName) -> str:
    return f"foreglance/fleet/{PREFIXES[task]}notice"


def up(vehicle: str, kind: str, task: TaskName = "intention") -> str:
    return f"foreglance/up/{vehicle}/{PREFIXES[task]}{kind}"


def down(vehicle: str, kind: str, task: TaskName = "intention") -> str:
    return f"foreglance/down/{vehicle}/{PREFIXES[task]}{kind}"
