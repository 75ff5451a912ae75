"""Checks what learning needs. Warnings work without it."""

from contextlib import closing
from pathlib import Path

from fleet_link.connection import CONNECTED, Connection
from fleet_link.settings import read_link
from fleet_link.topics import FIRST_TASK, announcement
from foreglance.errors import InputError, describe
from vehicle_agent.doctor.finding import Finding
from vehicle_agent.training.process import can_train

CONNECT_S = 5.0


def check_trainer() -> Finding:
    if can_train():
        return Finding("training", "ok", "torch is installed")
    return Finding(
        "training",
        "warn",
        "torch is missing",
        "Install torch to train here. The fleet's models run without it.",
    )


def check_fleet(link_file: Path) -> Finding:
    try:
        link = read_link(link_file)
        connection = Connection(link, [announcement(FIRST_TASK)])
    except (InputError, OSError) as error:
        remedy = (
            "Copy the whole folder from `cloud-aggregator enroll`, give it to the agent's user, "
            "and set `fleet` to its link.toml."
        )
        return Finding("fleet", "warn", describe(error), remedy)
    with closing(connection):
        if CONNECTED in connection.receive(CONNECT_S):
            return Finding("fleet", "ok", f"{link.name} reaches {link.host}")
    remedy = "Check the network and the clock, and that the vehicle is not revoked or expired."
    detail = f"{link.name} cannot connect to {link.host}:{link.port}: {connection.problem}"
    return Finding("fleet", "warn", detail, remedy)
