"""The live page: what the camera sees, what the model thinks, and what is wrong."""

import json
from pathlib import Path

from foreglance.pages import PageServer, is_loopback
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.load import Shed
from vehicle_agent.live.status import Status
from vehicle_agent.report.overlay import face_jpeg


def start_page(agent: Agent) -> None:
    config, status = agent.config.page, Status(agent)
    html = Path(__file__).with_name("page.html").read_bytes()

    def withheld() -> str | None:
        """Why the camera's picture is not shown, if it is not."""
        if not is_loopback(config.host):  # no video leaves the car
            return "The picture is shown only while page.host is loopback. Use an SSH tunnel."
        if agent.load.shed >= Shed.PICTURES:
            return "The picture is paused while the unit is hot or busy."
        return None

    def frame() -> tuple[str, bytes] | None:
        view = agent.perceiver.view
        return ("image/jpeg", face_jpeg(view, 640)) if view and not withheld() else None

    def state() -> tuple[str, bytes]:
        content = status.state()
        working = bool(agent.perceiver.view) and "cabin_camera" not in agent.health.faults
        reason = withheld() if working else "No picture."
        content |= {"camera": reason is None, "why_no_picture": reason}
        return "application/json", json.dumps(content, default=vars).encode()

    def serve() -> None:
        routes = {
            "/": lambda: ("text/html; charset=utf-8", html),
            "/state.json": state,
            "/frame.jpg": frame,
        }
        with PageServer(config.host, config.port, routes) as server:
            agent.health.recover("page")
            server.timeout = 0.25
            while not agent.supervisor.stopping.is_set():
                server.handle_request()

    agent.supervisor.keep_running("page", serve, retry_s=5)
