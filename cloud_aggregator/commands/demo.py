"""The command that shows a whole fleet at work."""

import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from foreglance.console import AsJson, print_table
from foreglance.errors import needs_extra

log = logging.getLogger(__name__)


def demo(
    out: Annotated[
        Path, Option(metavar="DIR", help="Keeps the fleet's and the vehicles' state.")
    ] = Path("out/fleet"),
    rounds: Annotated[int, Option(min=1, max=100)] = 4,
    stay: Annotated[
        bool | None, Option(help="Go on running, to show the dashboard. In a terminal, it does.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a synthetic fleet on this machine.

    It has a broker, the aggregator, four agents that train and one that drives.
    """
    with needs_extra("train,demo", "The fleet demo"):
        import torch  # noqa: F401  (the agents' trainers need it)

        from cloud_aggregator.demo.run import running_demo
        from cloud_aggregator.fleet.accounts import FIRST_ACCOUNT, PASSWORD_FILE

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes end too
    state = out / "aggregator"
    with running_demo(out, rounds) as (scores, url):
        print_table(scores, as_json)
        sys.stdout.flush()
        login = f"{FIRST_ACCOUNT}, with the password in {state / PASSWORD_FILE}"
        if sys.stdout.isatty() if stay is None else stay:
            log.info("The dashboard is at %s until Ctrl-C. Sign in as %s.", url, login)
            with suppress(KeyboardInterrupt):
                while True:
                    signal.pause()
    again = f"cloud-aggregator serve --collect-alerts --state {state}"
    log.info("The broker and the vehicles have stopped. To see the dashboard alone: %s", again)
