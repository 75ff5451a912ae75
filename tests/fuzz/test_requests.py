"""The dashboard on a loopback port and the unit's control socket, on damaged requests."""

import hashlib
import json
import os
import re
import socket
import time
from base64 import b64encode
from dataclasses import replace
from urllib.parse import quote_from_bytes

import pytest

from cloud_aggregator.dashboard import login
from cloud_aggregator.dashboard.server import Address, serving
from cloud_aggregator.fleet import accounts
from cloud_aggregator.fleet.events.listing import Filter, all_events
from fleet_link.topics import NAME_PATTERN, Packet
from tests.support.events import batch, entry
from tests.support.fleet import EVERYONE, NUDGES, InProcessFleet, heartbeat
from tests.support.fuzzing import (
    TRIES,
    assert_each_is_read_or_refused,
    chance,
    damaged_copies,
    damaged_text,
)
from tests.support.programs import free_port
from vehicle_agent.drivers.control import ControlServer, Request, submit
from vehicle_agent.live.health import Health
from vehicle_agent.live.threads import Supervisor

PASSWORD = "a long password"
PERIOD, FILTER = "weeks=4&ending=2027-01-03&kind=x", "since=7d&until=2099-01-31T14:05-01:00"
QUERIES = [
    *(f"{path}?{PERIOD}&vehicle=a" for path in ("/", "/api/rates")),
    *(f"{api}/ranking?{PERIOD}&by=driver&limit=5&skip=0" for api in ("", "/api")),
    *(f"{api}/events?{FILTER}&driver=ann&false=false&after=99.5_1" for api in ("", "/api")),
    *(f"{api}/vehicles?search=a&state=faulty&limit=5&skip=0" for api in ("", "/api")),
    *(f"/api/events.csv?{FILTER}", "/events/1", "/rounds?limit=5&skip=0", "/login?next=/events"),
]


def exchange(family, address, request):
    with socket.socket(family) as link, link.makefile("rb") as answer:
        link.settimeout(60)
        link.connect(address)
        link.sendall(request)
        if family == socket.AF_UNIX:
            link.shutdown(socket.SHUT_WR)
        return answer.readline()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """`ask` fails on an error of the server's, and returns any other status."""
    monkeypatch.setattr(login, "MOST_FAILURES", 10**6)
    monkeypatch.setattr(hashlib, "scrypt", lambda password, salt, **_: password + salt)  # is slow
    fleet = InProcessFleet(tmp_path, replace(EVERYONE, collect_alerts=True), NUDGES)
    accounts.set_password(fleet.db, "ann", PASSWORD)
    fleet.cookie, port = accounts.open_session(fleet.db, "ann", time.time()), free_port()

    def ask(start, headers=b"", body=b""):
        headers = headers or f"Host: localhost\r\nCookie: {login.COOKIE}={fleet.cookie}".encode()
        length = b"Content-Length: %d" % len(body)
        request = b"\r\n".join([start + b" HTTP/1.1", length, headers, b"", body])
        status = int(exchange(socket.AF_INET, ("127.0.0.1", port), request).split()[1])
        assert status < 500
        return status

    fleet.ask = ask
    with serving(fleet.db, fleet.rules, Address("127.0.0.1", port), {}):
        assert [ask(b"GET " + each.encode()) for each in QUERIES].count(200) == len(QUERIES) - 1
        yield fleet
    fleet.db.close()


def test_no_query_is_an_error_of_the_servers(site):
    random = chance()
    queries = [damaged_text(random.choice(QUERIES).encode(), random) for _ in range(3 * TRIES)]
    lines = [f"GET {quote_from_bytes(each, safe='/?&=%')}".encode() for each in queries]
    assert_each_is_read_or_refused(site.ask, lines, ())


def test_no_header_or_form_is_an_error_of_the_servers_or_lets_a_stranger_in(site):
    basic = b64encode(b"ann:not her password").decode()
    lines = ["Host: localhost:1", "Origin: http://[::1]:1", "X-Forwarded-For: 10.0.0.1"]
    lines += [
        f"Authorization: Basic {basic}",
        f'Cookie: {login.COOKIE}="x"',
        "X-Forwarded-Proto: a",
    ]
    form, random = b"name=ann&password=not+hers", chance()

    def ask(request):
        assert site.ask(*request) >= 400

    def damaged():
        chosen = [lines[0].encode(), *(each.encode() for each in random.sample(lines[1:], 2))]
        at = random.randrange(len(chosen))
        chosen[at] = damaged_text(chosen[at], random)
        start = random.choice(
            [b"POST /login?next=/a", b"PUT /api/events/1/false", b"GET /api/status"]
        )
        return start, b"\r\n".join(chosen), damaged_text(form, random)

    assert_each_is_read_or_refused(ask, (damaged() for _ in range(2 * TRIES)), ())


def test_whatever_a_vehicle_has_said_can_be_shown(site):
    warning, now = entry(1, time=time.time(), driven_s=5).model_dump(), time.time()
    signals = {"eye_openness": [1, 0], "shut_below": 0.3, "zone": ["road"]}
    warning["event"]["signals"] = {"start_s": -1, "step_s": 0.2, **signals}
    score = {"seconds": 9, "manoeuvres": 2, "foreseen": 1, "lead_s": 3, "false_notices": 1}
    topic, said = heartbeat("a", faults=("cabin",), self_score=score, model_name="version 1")

    def show(payload):
        site.coordinator.take_in([Packet(topic, payload)], now)
        assert {site.ask(b"GET /vehicles"), site.ask(b"GET /metrics")} == {200}

    assert_each_is_read_or_refused(show, damaged_copies(said, tries=TRIES // 3), ())
    topic, sent = batch("a", warning, run="RUN")
    for number, each in enumerate(damaged_copies(sent)):
        site.coordinator.take_in([Packet(topic, each.replace(b"RUN", b"%d" % number))], now)
    pages = [b"/events/%d" % each["id"] for each in all_events(site.db, Filter())]
    assert pages
    assert {site.ask(b"GET " + page) for page in (*pages, b"/", b"/events", b"/ranking")} == {200}


def test_the_control_socket_answers_every_request_and_carries_out_only_sound_ones(tmp_path):
    supervisor, done = Supervisor(Health()), []
    ControlServer(tmp_path).start(supervisor, lambda request: done.append(request) or "Done.")
    good = Request(action="erase", driver="ann")
    assert submit(tmp_path, good, without_agent=None) == "Done."

    def ask(request):
        address = f"/proc/self/fd/{folder}/control.sock"  # the path itself may be too long
        assert "done" in json.loads(exchange(socket.AF_UNIX, address, request[:4000]))

    folder = os.open(tmp_path, os.O_RDONLY)
    assert_each_is_read_or_refused(ask, damaged_copies(good.model_dump_json().encode()), ())
    os.close(folder)
    supervisor.stop()
    assert all(re.fullmatch(NAME_PATTERN, each.driver) for each in done)
