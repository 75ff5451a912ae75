"""Opening and closing a task's rounds. Callers hold a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from cloud_aggregator.fleet import new_data, uploads
from cloud_aggregator.fleet.roster import road_scores
from cloud_aggregator.fleet.schema import rounds
from cloud_aggregator.fleet.store import TaskStore
from driver_models.federated.counts import tally_of
from driver_models.federated.gate import APPROVED, Report, Verdict
from driver_models.tasks import task_named
from fleet_link.messages import RoundAnnouncement, ticket
from fleet_link.topics import FIRST_TASK

SUPERSEDED = "superseded"  # by a proposed model, which is then the next round's candidate
RESTORED = "restored"
_UNTIL_FIRST_APPROVAL = 10  # times as many repeats: a first model needs them, and none is live


@dataclass(frozen=True)
class Rules:
    join_ratio: float = 0.8
    quorum: int = 3
    deadline_s: float = 24 * 3600
    min_clips: int = 50  # held-out clips or images, over the round's vehicles
    collect_alerts: bool = False
    paused: bool = False  # nobody is invited
    repeat_rounds: int = 4  # in a row without new data
    keep_models: int = 20


def open_round(
    store: TaskStore, last: RoundAnnouncement, rules: Rules, now: float, repeats: int = 0
) -> None:
    """`repeats` is its place in a run of rounds on the same data. Past the rules' limit it is
    announced, but invites nobody until there is new data."""
    number = last.round + 1
    waits = repeats > rules.repeat_rounds * (1 if last.approved else _UNTIL_FIRST_APPROVAL)
    uploads.drop_all(store)
    opened = None if waits else now
    store.add_round(
        number, version=last.candidate.version, repeats=repeats, created=now, opened=opened
    )
    cutoff = 0.0 if waits or rules.paused else _cutoff(store, number, rules)
    store.announce(last, round=number, cutoff=cutoff, collect_alerts=rules.collect_alerts)


def is_due(store: TaskStore, rules: Rules, now: float) -> bool:
    """A round closes with a quorum, once all who were invited have answered or time is up.
    Until then, this keeps its announcement in step with the rules and the clock."""
    latest = store.current()
    state = store.round(latest.round)
    opened = state.opened
    if opened is None and new_data.is_worth_a_round(store, rules.quorum, now - state.created):
        store.change_round(latest.round, opened=(opened := now))
    if latest.collect_alerts != rules.collect_alerts:
        latest = store.announce(latest, collect_alerts=rules.collect_alerts)
    if opened is None or rules.paused:
        if latest.cutoff > 0:
            store.announce(latest, cutoff=0.0)
        return False
    if latest.cutoff == 0:
        latest = store.announce(latest, cutoff=_cutoff(store, latest.round, rules))
    overdue = now > opened + rules.deadline_s
    if uploads.count_accepted(store) >= rules.quorum:
        awaited = set(new_data.trainers(store)) - uploads.answered(store)
        return overdue or not any(map(latest.invites, awaited))
    if overdue and latest.cutoff < 1:
        store.announce(latest, cutoff=1.0)  # those invited are away, so anyone may answer
    return False


def close_round(
    store: TaskStore,
    latest: RoundAnnouncement,
    received: Sequence[uploads.Received],
    merged: bytes | None,
    rules: Rules,
    now: float,
) -> None:
    """`merged` is the next candidate. Without one, as aggregation failed, this one stays."""
    verdict = _judge(store, latest, received, rules)
    text, before = verdict.text, store.round_before(latest.round)
    if latest.candidate == latest.approved:
        text = "already approved"
    elif before and before.verdict == RESTORED:  # units may still offer counts of a lost model
        text = "not judged after a restore"
    elif before and before.verdict == SUPERSEDED and text != APPROVED:
        merged = store.weights(_before_proposals(store))  # nothing is built on a refused model
    scores = verdict.candidate._asdict() if verdict.candidate else {}
    if latest.approved and verdict.approved:
        scores |= {f"approved_{name}": each for name, each in verdict.approved._asdict().items()}
        scores["approved_version"] = latest.approved.version
    counts = {"updates": len(received), "clips": verdict.clips, "outliers": verdict.outliers}
    store.change_round(latest.round, closed=now, verdict=text, **counts, **scores)
    if text == APPROVED:
        store.approve(latest.candidate.version)
    changes = {
        "approved": latest.candidate if text == APPROVED else latest.approved,
        "candidate": store.add_model(merged) if merged else latest.candidate,
    }
    store.prune(rules.keep_models)
    had_new_data = new_data.use_up(store, received) >= rules.quorum
    repeats = 1 + (0 if had_new_data else store.round(latest.round).repeats)
    open_round(store, latest.model_copy(update=changes), rules, now, repeats)


def _judge(
    store: TaskStore, latest: RoundAnnouncement, received: Sequence[uploads.Received], rules: Rules
) -> Verdict:
    task = task_named(store.task)
    classes = len(task.read_plan(latest.plan).classes)
    reports = {
        vehicle: Report(
            tally_of(each.candidate, classes), tally_of(each.approved or each.candidate, classes)
        )
        for vehicle, each, _ in received
    }
    on_road = road_scores(store.db, reports) if store.task == FIRST_TASK else []
    has_rival = latest.approved is not None
    return task.gate.judge(reports, has_rival, rules.min_clips, rules.quorum, on_road)


def _cutoff(store: TaskStore, number: int, rules: Rules) -> float:
    tickets = sorted(ticket(number, name) for name in new_data.trainers(store))
    invited = max(int(rules.join_ratio * len(tickets)), rules.quorum)
    return tickets[invited - 1] if invited < len(tickets) else 1.0


def _before_proposals(store: TaskStore) -> int:
    """The candidate that the latest proposal, or run of proposals, took the place of."""
    ended = sa.select(sa.func.max(rounds.c.round)).filter_by(task=store.task)
    ended = ended.where(rounds.c.verdict != SUPERSEDED)
    later = rounds.c.round > (store.db.value(ended) or 0)
    versions = sa.select(rounds.c.version).filter_by(task=store.task).where(later)
    return int(store.db.value(versions.order_by(rounds.c.round)))
