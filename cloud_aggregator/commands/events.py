"""Commands for the fleet's warnings, and for who may see them."""

import sys
import time
from itertools import chain, islice
from typing import Annotated

import typer
from typer import Argument, Option

from cloud_aggregator.commands.fleet import STATE, State, open_fleet
from foreglance.console import AsJson, print_table
from foreglance.errors import InputError

TABLE_ROWS = 100
_IN_A_TABLE = ("time", "vehicle", "driver", "kind", "held_s", "limit_s", "false", "clock", "id")
_WHEN = "A date or a time, in UTC unless it has a zone, or an age such as 7d."


def events(
    vehicle: Annotated[str | None, Option(metavar="NAME")] = None,
    driver: Annotated[str | None, Option(metavar="NAME")] = None,
    kind: Annotated[str | None, Option(help="Such as microsleep.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[
        str | None, Option(metavar="WHEN", help="A date includes its whole day.")
    ] = None,
    false: Annotated[
        bool | None, Option("--false/--not-false", help="Only those marked false, or the others.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help=f"By default all, but {TABLE_ROWS} in a table.")
    ] = None,
    signals: Annotated[bool, Option("--signals", help="With --json: add the signals.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, safe in a spreadsheet.")] = False,
    as_json: AsJson = False,
    state: State = STATE,
) -> None:
    """List the fleet's warnings, the newest first."""
    from cloud_aggregator.fleet.events import export, listing

    if as_csv and as_json:
        raise InputError("give --csv or --json, not both")
    if signals and not as_json:
        raise InputError("--signals needs --json")
    chosen = export.typed_filter(time.time(), vehicle, driver, kind, since, until, false)
    with open_fleet(state) as db:
        found = listing.all_events(db, chosen, signals)
        first = list(islice(found, 1))
        if not first and (hint := listing.why_none(db, chosen)):
            print(hint, file=sys.stderr)
        rows = chain(first, found)
        if as_csv or as_json:
            sys.stdout.writelines(
                (export.as_csv if as_csv else export.as_json)(islice(rows, limit))
            )
            return
        shown = islice(rows, limit or TABLE_ROWS)
        print_table([{name: row[name] for name in _IN_A_TABLE} for row in shown])
        if not limit and next(rows, None):
            print("There are more; give --limit, --json or --csv.", file=sys.stderr)


def account(
    name: Annotated[str | None, Argument(help="Without one, list the accounts.")] = None,
    remove: Annotated[bool, Option("--remove")] = False,
    state: State = STATE,
) -> None:
    """Add a login to the dashboard, or change its password.

    The password is asked for, or read from standard input.
    """
    from cloud_aggregator.fleet import accounts

    with open_fleet(state) as db:
        if name is None and remove:
            raise InputError("name the account to remove")
        if name is None:
            print_table([{"account": each} for each in accounts.names(db)])
        elif remove:
            accounts.remove(db, name)
            print(f"{name} can no longer sign in.")
        else:
            accounts.set_password(db, name, _new_password())
            print(f"{name} can sign in with this password.")


def _new_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
