"""How both programs talk to a terminal: results on stdout, everything else on stderr."""

import atexit
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from foreglance import __version__
from foreglance.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def new_program(summary: str) -> typer.Typer:
    app = typer.Typer(
        help=summary,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    def show_version(asked: bool) -> None:
        if asked:
            print(__version__)
            raise typer.Exit

    @app.callback()
    def options(
        version: Annotated[bool, typer.Option("--version", callback=show_version)] = False,
    ) -> None:
        pass

    return app


def run_program(app: Callable[[], object]) -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in (
        "vehicle_agent",
        "cloud_aggregator",
        "driver_models",
        "foreglance_export",
        "fleet_link",
    ):
        logging.getLogger(package).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a service may have none
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does
    # BLAS threads spin on the small matrices here and steal the decoder's core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search slows each start
    atexit.register(gc.freeze)  # or the collector walks every module once more at the end
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )


def print_table(rows: Sequence[Mapping[str, object]], as_json: bool = False) -> None:
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    if not rows:
        print("None.")
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(name.replace("_", " "), overflow="fold") for name in rows[0]),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        cells = (
            f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else str(cell)
            for cell in row.values()
        )
        table.add_row(*map(Text, cells))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the amount done so far."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False, refresh_per_second=4)
    with bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)
