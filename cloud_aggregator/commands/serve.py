"""The commands that run a fleet."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cloud_aggregator.commands.fleet import STATE, State, open_fleet
from foreglance.errors import InputError


def serve(
    state: State = STATE,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="The first model, instead of the starter.")
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Start from random weights, without the starter.")
    ] = False,
    method: Annotated[
        str | None,
        Option(help="A method of `simulate`. At first fedpmr, and then as last given."),
    ] = None,
    activity: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also run FedGKT from this model. Vehicles upload features."),
    ] = None,
    self_taught: Annotated[
        bool, Option("--self-taught", help="Also run FedGKT on what the general model labels.")
    ] = False,
    average_extractors: Annotated[
        bool | None, Option(help="Vehicles also share their ResNet-8, as a new fleet's do.")
    ] = None,
    also: Annotated[
        list[str] | None,
        Option(metavar="DIR[:METHOD]", help="Also run rounds for this model's task."),
    ] = None,
    join_ratio: Annotated[
        float, Option(min=0, max=1, help="The share of vehicles invited to a round.")
    ] = 0.8,
    quorum: Annotated[int, Option(min=1, help="The fewest updates that make a round.")] = 3,
    deadline_hours: Annotated[
        float, Option(min=0, help="How long a round waits for the rest.")
    ] = 24,
    min_clips: Annotated[
        int, Option(min=1, help="The fewest held-out clips that can approve a model.")
    ] = 50,
    repeat_rounds: Annotated[
        int, Option(min=0, help="The most rounds in a row without new data.")
    ] = 4,
    keep_models: Annotated[
        int, Option(min=2, help="How many of the newest models, and of the approved, to keep.")
    ] = 20,
    collect_alerts: Annotated[
        bool, Option("--collect-alerts", help="Collect each warning, with its driver and signals.")
    ] = False,
    keep_events_days: Annotated[
        float | None,
        Option(min=0, max=36500, help="365 at first, and then as last given. 0 keeps them all."),
    ] = None,
    page_host: Annotated[str, Option(help="Off loopback, the dashboard needs TLS.")] = "127.0.0.1",
    page_port: Annotated[int, Option(min=0, max=65535)] = 8471,
    page_certificate: Annotated[
        Path | None, Option(metavar="PEM", help="The dashboard's certificate, with its chain.")
    ] = None,
    page_key: Annotated[
        Path | None, Option(metavar="PEM", help="Its key, if that is in another file.")
    ] = None,
) -> None:
    """Run rounds, take in events and serve the dashboard, until stopped."""
    from cloud_aggregator.dashboard.server import Address, serving
    from cloud_aggregator.fleet import service
    from cloud_aggregator.fleet.retention import keep_events_for
    from cloud_aggregator.fleet.rounds import Rules
    from driver_models.activity.student import untrained_student
    from driver_models.intention.bundle import STARTER
    from driver_models.sealed import task_of

    if activity and self_taught:
        raise InputError("give --activity or --self-taught, not both")
    if average_extractors is not None and not activity:
        raise InputError("--average-extractors needs --activity DIR")
    if model and from_scratch:
        raise InputError("give --model or --from-scratch, not both")
    choices = {"intention": service.Choice(model, from_scratch, method and method.lower(), STARTER)}
    if self_taught:
        scratch = tempfile.TemporaryDirectory()  # lasts as long as this function
        activity = Path(scratch.name)
        offline = "Offline, give --activity a copy of a unit's distraction/student folder"
        untrained_student(offline).save(activity)
    if activity:
        fedgkt = {True: "fedgkt-averaged", False: "fedgkt", None: None}[average_extractors]
        choices["activity"] = service.Choice(activity, method=fedgkt)
    for folder, _, its_method in (each.partition(":") for each in also or ()):
        if (task := task_of(Path(folder))) in choices:
            raise InputError(f"{folder}: the {task} task has a first model already")
        choices[task] = service.Choice(Path(folder), method=its_method.lower() or None)
    rules = Rules(
        join_ratio=join_ratio,
        quorum=quorum,
        deadline_s=deadline_hours * 3600,
        min_clips=min_clips,
        collect_alerts=collect_alerts,
        repeat_rounds=repeat_rounds,
        keep_models=keep_models,
    )
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch must not spin on the broker's core
    with open_fleet(state) as db:
        if keep_events_days is not None:
            keep_events_for(db, keep_events_days)
        address = Address(page_host, page_port, page_certificate, page_key)
        service.serve(db, rules, choices, partial(serving, db, rules, address))


def intake(
    number: Annotated[int, Argument(min=1, max=16, help="Each process needs its own.")],
    state: State = STATE,
) -> None:
    """Receive a share of the events and heartbeats, beside `serve`. It needs PostgreSQL."""
    from cloud_aggregator.fleet.service import take_in

    with open_fleet(state) as db:
        take_in(db, number)
