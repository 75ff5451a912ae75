"""Commands that tell vehicles to change their warning settings, or to erase. `serve` delivers."""

import json
import logging
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cloud_aggregator.commands.fleet import STATE, State, open_fleet
from foreglance.console import AsJson, print_table
from foreglance.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from cloud_aggregator.fleet.database import Database

log = logging.getLogger(__name__)

Vehicles = Annotated[
    list[str] | None,
    Option("--vehicle", metavar="NAME", help="Repeat it, or separate names with commas."),
]
_MOST_ROWS = 200


def settings(
    file: Annotated[Path | None, Argument(help="TOML with a [warnings] section.")] = None,
    vehicles: Vehicles = None,
    take_back: Annotated[
        bool, Option("--take-back", help="Return to each unit's own settings.")
    ] = False,
    state: State = STATE,
    as_json: AsJson = False,
) -> None:
    """Send warning settings to all vehicles or some. Without a file, show who has them."""
    from cloud_aggregator.fleet.orders.settings import IN_FORCE, order_settings, settings_table

    if file and take_back:
        raise InputError("give a file or --take-back, not both")
    changes = _changes_in(file) if file else {}
    with open_fleet(state) as db:
        names = _enrolled(db, vehicles, revoked_too=False)
        if file or take_back:
            order_settings(db, changes, names, time.time())
            log.info("`serve` sends this to each unit when it is next online.")
        rows = settings_table(db, names)
    if not as_json:
        rows.sort(key=lambda row: row["state"] == IN_FORCE)
        rows = [row | {"settings": _in_words(row["settings"]) or "its own"} for row in rows]
    _print(rows, as_json)


def erase(
    driver: Annotated[
        str | None, Option(metavar="NAME", help="On every vehicle, unless some are named.")
    ] = None,
    vehicles: Vehicles = None,
    state: State = STATE,
    as_json: AsJson = False,
) -> None:
    """Erase a driver or whole units, here and on board. Without options, show who has confirmed."""
    from cloud_aggregator.fleet.orders.erasures import erasure_table, order_erasure
    from fleet_link.topics import NAME_PATTERN, NAME_RULE

    if driver is not None:
        driver = driver.strip().lower()
        if not re.fullmatch(NAME_PATTERN, driver):
            raise InputError(f"{driver!r} cannot name a driver; use {NAME_RULE}")
    with open_fleet(state) as db:
        names = _enrolled(db, vehicles, revoked_too=True)
        if driver or names:
            deleted = order_erasure(db, driver, names, time.time())
            log.info("Deleted %d events here. Each unit erases when it is next online.", deleted)
        rows = erasure_table(db)
    if driver or names:
        rows = [r for r in rows if r["driver"] == driver and (not names or r["vehicle"] in names)]
    if not as_json:
        rows = [row | {"driver": row["driver"] or "(whole unit)"} for row in rows]
    _print(rows, as_json)


def _changes_in(file: Path) -> dict[str, Any]:
    from fleet_link.messages import Refused
    from fleet_link.orders import with_changes
    from fleet_link.warning_settings import WarningSettings, read_settings

    given = read_settings(file)
    if not (changes := given.model_dump(exclude_unset=True) if given else {}):
        raise InputError(f"{file}: has no settings under a [warnings] heading")
    try:
        with_changes(WarningSettings(), changes)
    except Refused as error:
        raise InputError(f"{file}: {error}") from error
    return changes


def _enrolled(db: "Database", given: list[str] | None, revoked_too: bool) -> list[str]:
    """An empty name is refused, or an unset variable in a script would mean every vehicle."""
    from cloud_aggregator.fleet.roster import active_vehicles, shut_out

    names = [name.strip() for each in given or () for name in each.split(",")]
    for name, reason in sorted(shut_out(db, set(names)).items()):
        if reason != "revoked":
            raise InputError(f"no vehicle {name!r}{did_you_mean(name, active_vehicles(db))}")
        if not revoked_too:
            raise InputError(f"{name} was revoked, so it takes no settings")
    return names


def _in_words(changes: dict[str, Any], prefix: str = "") -> str:
    return ", ".join(
        _in_words(value, f"{key}.")
        if isinstance(value, dict)
        else f"{prefix}{key} = {json.dumps(value)}"
        for key, value in changes.items()
    )


def _print(rows: list[dict[str, Any]], as_json: bool) -> None:
    print_table(rows if as_json else rows[:_MOST_ROWS], as_json)
    if len(rows) > _MOST_ROWS and not as_json:
        log.info("And %d more; --json lists all.", len(rows) - _MOST_ROWS)
