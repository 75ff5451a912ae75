"""Dates entries on a unit whose clock may be wrong.

An entry is stamped with the time since boot, which never jumps. So only each boot needs a date.
"""

import secrets
import sqlite3
import time
from collections.abc import Sequence
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple

from fleet_link.events import EARLIEST, Clock

_SLACK_S = 5.0


class Boot(NamedTuple):
    id: str
    by_unit: float  # when it began, by the unit's clock as last read
    by_server: float | None  # and by the aggregator's, if they met during it
    lasted_s: float  # at least


def uptime_s() -> float:
    """Where it can, it counts through a suspend."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


@cache
def boot_id() -> str:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else secrets.token_hex(8)


def note_boot(db: sqlite3.Connection, by_server: float | None = None) -> str:
    """In the outbox's table of boots. Returns this boot's id."""
    db.execute(
        "INSERT INTO boots VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
        " by_unit = excluded.by_unit, lasted_s = excluded.lasted_s,"
        " by_server = coalesce(excluded.by_server, by_server)",
        (boot_id(), time.time() - uptime_s(), by_server, uptime_s()),
    )
    return boot_id()


def read_boots(db: sqlite3.Connection) -> list[Boot]:
    return [Boot(*row) for row in db.execute("SELECT * FROM boots ORDER BY rowid")]


def uptimes_at_age(boots: Sequence[Boot], age_s: float) -> list[tuple[str, float]]:
    """Each boot's id, and its uptime `age_s` ago. Until the aggregator has told the time, only
    this boot's is given, as the unit's clock may have jumped."""
    then = start_of(boot_id(), boots)[0] + uptime_s() - age_s
    sure = any(each.id == boot_id() and each.by_server is not None for each in boots)
    dated = [each.id for each in boots if sure or each.id == boot_id()]
    return [(boot, then - start_of(boot, boots)[0]) for boot in dated]


def start_of(boot: str, boots: Sequence[Boot]) -> tuple[float, Clock]:
    """`boots` are in order. One that never met the aggregator lies between two that did."""
    place = [each.id for each in boots].index(boot)
    this = boots[place]
    if this.by_server is not None:
        return this.by_server, "server"
    earliest, latest, errors = EARLIEST, inf, []
    between_s = this.lasted_s
    for later in boots[place + 1 :]:
        if later.by_server is not None:
            latest = later.by_server - between_s
            errors.append(later.by_server - later.by_unit)
            break
        between_s += later.lasted_s
    between_s = 0
    for earlier in reversed(boots[:place]):
        between_s += earlier.lasted_s
        if earlier.by_server is not None:
            earliest = earlier.by_server + between_s
            errors.append(earlier.by_server - earlier.by_unit)
            break
    for error in (*errors, 0):  # a clock that is merely set wrong keeps its error
        if earliest - _SLACK_S <= this.by_unit + error <= latest + _SLACK_S:
            return this.by_unit + error, "unit"
    return latest if latest < inf else earliest, "estimated"
