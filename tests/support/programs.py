"""Runs the product's commands, and other programs, as a user would."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pytest


def require(program):
    """CI installs every program, so there a missing one fails instead of skipping."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
    return path


def _run(package, arguments, check):
    command = [sys.executable, "-m", package, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert "Traceback" not in result.stderr, result.stderr
    assert check is None or (result.returncode == 0) == check, result.stdout + result.stderr
    return result


def agent(*arguments, succeeds=True):
    return _run("vehicle_agent", arguments, succeeds)


def aggregator(*arguments, succeeds=True):
    return _run("cloud_aggregator", arguments, succeeds)


def printed_by(app, *arguments):
    """Runs a command of either `cli.app` in this process, which spares importing torch again.

    Bad input raises InputError, and what the command logs is in `caplog`.
    """
    with redirect_stdout(io.StringIO()) as output:
        app(list(map(str, arguments)), standalone_mode=False)
    return output.getvalue()


def ffmpeg(*arguments):
    subprocess.run([require("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], check=True)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=require("chromium"), args=quiet)


def json_lines(source):
    text = source.read_text() if isinstance(source, Path) else source
    return [json.loads(line) for line in text.splitlines()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, within_s=30):
    deadline = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value
