"""The JSON API. The pages show what these same functions return."""

import time
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.responses import StreamingResponse

from cloud_aggregator.dashboard.context import TheFleet
from cloud_aggregator.dashboard.rounds import rounds_of_tasks
from cloud_aggregator.dashboard.vehicles import list_vehicles
from cloud_aggregator.fleet.events import export, listing, rates
from cloud_aggregator.fleet.events.listing import Filter, Row, iso
from cloud_aggregator.fleet.events.totals import ALL, day_of, start_of, week_of
from cloud_aggregator.fleet.status import Tables, status_with_faults
from fleet_link.messages import printable
from foreglance.errors import InputError

TOP, TREND_WEEKS, MOST_WEEKS = 8, 13, 13
Limit = Annotated[int, Query(ge=1, le=1000)]
Skip = Annotated[int, Query(ge=0, le=10**7)]
EventId = Annotated[int, Path(ge=0, lt=2**62)]

router = APIRouter()


async def _chosen(
    vehicle: str = "",
    driver: str = "",
    kind: str = "",
    since: str = "",
    until: str = "",
    false: Literal["", "true", "false"] = "",
) -> Filter:
    marked = false == "true" if false else None
    return export.typed_filter(time.time(), vehicle, driver, kind, since, until, marked)


@dataclass(frozen=True)
class _Choice:
    weeks: range
    kind: str


async def _period(
    weeks: Annotated[int, Query(ge=1, le=MOST_WEEKS)] = 4,
    ending: Annotated[date | Literal[""], Query(description="A day in the last week.")] = "",
    kind: str = "",
) -> _Choice:
    if ending and not 2000 <= ending.year < 3000:
        raise InputError(f"ending: {ending} is out of range")
    last = week_of((ending - date(1970, 1, 1)).days if ending else day_of(time.time()))
    return _Choice(range(last - weeks + 1, last + 1), export.typed_filter(0, kind=kind).kind or ALL)


Chosen = Annotated[Filter, Depends(_chosen)]
Period = Annotated[_Choice, Depends(_period)]


def _days(weeks: range) -> Row:
    first, last = start_of(weeks.start), start_of(weeks.stop) - 1
    return {"since": str(iso(first))[:10], "until": str(iso(last))[:10]}


@router.get("/rates")
def get_rates(fleet: TheFleet, period: Period, vehicle: str = "", driver: str = "") -> Row:
    """Warnings per hour driven, of the fleet, a vehicle or a driver: by kind and by week."""
    db, weeks, kind = fleet.db, period.weeks, period.kind
    named = export.typed_filter(0, vehicle, driver)
    if named.vehicle and named.driver:
        raise InputError("give a vehicle or a driver, not both")
    scope = "vehicle" if named.vehicle else "driver" if named.driver else "fleet"
    subject = rates.Subject(scope, named.vehicle or named.driver or ALL)
    with db.transaction(read_only=True):
        total, kinds = rates.by_kind(db, subject, weeks, kind)
        trend = rates.by_week(db, subject, range(weeks.stop - TREND_WEEKS, weeks.stop), kind)
        found = {"total": total, "kinds": kinds, "weeks": trend}
        if scope == "fleet":
            found |= {
                f"{by}s": rates.ranking(db, by, weeks, kind, TOP) for by in ("driver", "vehicle")
            }
        return {"collecting": listing.is_collecting(db), **_days(weeks), **found}


@router.get("/ranking")
def get_ranking(
    fleet: TheFleet,
    period: Period,
    by: Literal["driver", "vehicle"] = "driver",
    limit: Limit = 100,
    skip: Skip = 0,
) -> Row:
    """Every driver or vehicle, the highest rate first."""
    rows = rates.ranking(fleet.db, by, period.weeks, period.kind, limit + 1, skip)
    following = skip + limit if len(rows) > limit else None
    return {"by": by, **_days(period.weeks), "rows": rows[:limit], "next": following}


@router.get("/events")
def get_events(
    fleet: TheFleet,
    chosen: Chosen,
    limit: Limit = 50,
    after: Annotated[str, Query(pattern=r"^([0-9]{1,12}\.[0-9]{1,20}_[0-9]{1,18})?$")] = "",
) -> Row:
    """The newest first. For more, give `next` as `after`."""
    at, _, number = after.partition("_")
    place = (float(at), int(number)) if after else None
    rows, last = listing.page_of_events(fleet.db, chosen, limit, place)
    note = None if rows else listing.why_none(fleet.db, chosen)
    return {"events": rows, "next": f"{last[0]!r}_{last[1]}" if last else None, "note": note}


@router.get("/events.csv")
def get_events_csv(fleet: TheFleet, chosen: Chosen) -> StreamingResponse:
    headers = {"Content-Disposition": 'attachment; filename="events.csv"'}
    lines = export.as_csv(listing.all_events(fleet.db, chosen))
    return StreamingResponse(lines, headers=headers, media_type="text/csv")


@router.get("/events/{id}")
def get_event(fleet: TheFleet, id: EventId) -> Row:
    if (event := listing.one_event(fleet.db, id)) is None:
        raise HTTPException(404, "There is no such event. It may have expired, or been erased.")
    return event


@router.put("/events/{id}/false")
def mark_false(request: Request, fleet: TheFleet, id: EventId) -> Row:
    listing.mark_false(fleet.db, id, True, request.state.account, time.time())
    return get_event(fleet, id)


@router.delete("/events/{id}/false")
def unmark_false(request: Request, fleet: TheFleet, id: EventId) -> Row:
    listing.mark_false(fleet.db, id, False, request.state.account, time.time())
    return get_event(fleet, id)


@router.get("/vehicles")
def get_vehicles(
    fleet: TheFleet, search: str = "", state: str = "", limit: Limit = 100, skip: Skip = 0
) -> Row:
    """`state` may also be `faulty`."""
    return list_vehicles(fleet.db, time.time(), limit, skip, printable(search), printable(state))


@router.get("/rounds")
def get_rounds(fleet: TheFleet, limit: Limit = 30, skip: Skip = 0) -> dict[str, Any]:
    return rounds_of_tasks(fleet.db, fleet.rules, time.time(), limit, skip)


@router.get("/status")
def get_status(fleet: TheFleet) -> Tables:
    """As `cloud-aggregator status --json`, less the vehicles, and with the faults of `serve`."""
    return status_with_faults(fleet.db, fleet.faults)
