"""Deletes events past their age, with their hours and the records of finished erasures."""

import logging
from math import inf, isnan, nextafter

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events import removal
from cloud_aggregator.fleet.events.tables import events
from cloud_aggregator.fleet.events.totals import DAY_S
from cloud_aggregator.fleet.replaced import KEPT_S, delete_replaced
from cloud_aggregator.fleet.schema import erasures, retention
from foreglance.errors import InputError

log = logging.getLogger(__name__)

DEFAULT_DAYS = 365.0
_EVERY_S = 3600.0
_DOUBTFUL_GAP_S, _DOUBT_LASTS = 30 * DAY_S, 24  # checks, in which to put a wrong clock right
_SLICE_ENDS = sa.select(events.c.time).order_by(events.c.time).offset(removal.SLICE).limit(1)


def keep_events_for(db: Database, days: float) -> None:
    """The fleet remembers it, so that a start without the option deletes nothing more."""
    if isnan(days):
        raise InputError("--keep-events-days must be a number of days")
    with db.transaction():
        if not db.run(retention.update().values(days=days)):
            db.run(retention.insert(), days=days)


class Expiry:
    def __init__(self, db: Database) -> None:
        self._db, self._checked_at, self._doubts = db, -inf, 0

    def step(self, now: float) -> None:
        """One slice at a time, so that a shorter limit never holds up the vehicles."""
        if abs(now - self._checked_at) < _EVERY_S:
            return
        db, rule = self._db, self._db.row(retention.select())
        days, applied = (rule.days, rule.applied) if rule else (DEFAULT_DAYS, None)
        if days and not self._doubts_clock(now, applied):
            before = now - days * DAY_S
            slice_ends = db.value(_SLICE_ENDS)
            if slice_ends is not None and slice_ends < before:
                removal.expire(db, nextafter(slice_ends, inf))
                return
            removal.expire(db, before)
            with db.transaction():
                db.run(erasures.delete().where(erasures.c.confirmed < before))
                if not db.run(retention.update().values(applied=now)):
                    db.run(retention.insert(), days=days, applied=now)
            self._doubts = 0
        delete_replaced(db.folder, before=now - KEPT_S)
        db.drop_remnants()  # of these events, and of the updates of closed rounds
        self._checked_at = now

    def _doubts_clock(self, now: float, applied: float | None) -> bool:
        if applied is None or now - applied < _DOUBTFUL_GAP_S or self._doubts >= _DOUBT_LASTS:
            return False
        if not self._doubts:
            gap_days = (now - applied) / DAY_S
            log.warning("The clock is %d days on. Old events stay a day more; check it.", gap_days)
        self._doubts += 1
        return True
