"""The command that compares federated methods."""

from collections.abc import Callable, Collection, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from cloud_aggregator.commands.models import Data, Preset, refuse_options
from foreglance.console import AsJson, print_table
from foreglance.errors import InputError, did_you_mean, needs_extra

Value = TypeVar("Value")
Several = list[str] | None
MOST_RUNS = 2000


def simulate(
    data: Data,
    method: Annotated[Several, Option(metavar="NAME", help="By default, all.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For progress, tables and plots.")] = Path(
        "out/simulation"
    ),
    rounds: Annotated[
        int | None, Option(min=1, max=10_000, help="By default 150, or 10 for images.")
    ] = None,
    epochs: Annotated[
        Several, Option(metavar="N", help="Local epochs: 5, or 2 for images.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**31, help="The first seed.")] = 0,
    seeds: Annotated[int, Option(min=1, max=100, help="How many seeds.")] = 1,
    join_ratio: Annotated[Several, Option(metavar="SHARE", help="Clips: 0.8.")] = None,
    mmd_weight: Annotated[
        Several, Option("--mmd-weight", "--lambda", metavar="λ", help="Clips: 0.1.")
    ] = None,
    preset: Preset = None,
    sweep: Annotated[
        bool, Option("--sweep", help="Clips: add the paper's tables II to IV and figure 7.")
    ] = False,
    partition: Annotated[
        Several, Option(metavar="KIND", help="Images: iid, class-skew or subject.")
    ] = None,
    clients: Annotated[int | None, Option(min=1, max=1000, help="Images: 4.")] = None,
    images: Annotated[int | None, Option(min=2, help="Images: train on this many.")] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Ray cluster, instead of the local cores.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare federated methods. Give an option several values, with commas, to sweep it.

    The same command goes on from where it was stopped.
    """
    with needs_extra("train", "Simulating"):
        from cloud_aggregator.simulation import activity, intention
        from cloud_aggregator.simulation.results import for_reading, write_results
        from cloud_aggregator.simulation.sweep import fingerprint, run_sweep
    from driver_models.datasets.finder import holds_clips, read_clips, read_training_images

    grid: dict[str, Sequence[Any]] = {
        "epochs": _values("--epochs", epochs, int, lambda each: 1 <= each <= 100),
        "seed": range(seed, seed + seeds),
    }
    runs: list[Any]
    examples: Any
    if holds_clips(data):
        refuse_options("images", partition=partition, clients=clients, images=images)
        grid |= {
            "join_ratio": _values("--join-ratio", join_ratio, float, lambda each: 0 < each <= 1),
            "mmd_weight": _values("--mmd-weight", mmd_weight, float, lambda each: 0 <= each < 1),
            "method": _names("method", method or ["all"], intention.METHODS),
        }
        runs = _runs(intention.IntentionRun, grid, rounds=rounds or 150, preset=preset or "fast")
        if sweep:
            runs = list(dict.fromkeys(runs + intention.paper_sweeps(runs)))
        examples = read_clips(data).clips
        key = fingerprint(value for clip in examples for value in vars(clip).values())
    else:
        refuse_options(
            "clips",
            join_ratio=join_ratio,
            mmd_weight=mmd_weight,
            preset=preset,
            sweep=sweep or None,
        )
        grid |= {
            "partition": _names("partition", partition or [], ("iid", "class-skew", "subject")),
            "method": _names("method", method or ["all"], activity.METHODS),
        }
        fixed = {"rounds": rounds or 10, "clients": clients or 4, "images": images}
        runs = _runs(activity.ActivityRun, grid, **fixed)
        examples = read_training_images(data)
        key = fingerprint(vars(examples).values())
    final = write_results(runs, run_sweep(runs, examples, key, out, ray), out)
    print_table(final if as_json else for_reading(final), as_json)


def _runs(kind: Any, grid: dict[str, Sequence[Any]], **fixed: object) -> list[Any]:
    """Every combination. An option that was not given keeps the experiment's default."""
    given = {name: values for name, values in grid.items() if values}
    if prod(map(len, given.values())) > MOST_RUNS:
        raise InputError(f"a sweep may have at most {MOST_RUNS} runs")
    return [
        kind(**dict(zip(given, each, strict=True)), **fixed) for each in product(*given.values())
    ]


def _values(
    option: str, typed: Several, parse: Callable[[str], Value], allowed: Callable[[Value], bool]
) -> list[Value]:
    values = []
    for text in ",".join(typed).split(",") if typed else ():
        try:
            values.append(parse(text))
        except ValueError:
            raise InputError(f"{option}: {text!r} is not a number of the right kind") from None
        if not allowed(values[-1]):
            raise InputError(f"{option}: {text} is out of range")
    return list(dict.fromkeys(values))


def _names(kind: str, typed: list[str], known: Collection[str]) -> list[str]:
    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.lower()))

    spellings, names = {plain(name): [name] for name in known} | {"all": list(known)}, []
    for text in ",".join(typed).split(",") if typed else ():
        if plain(text) not in spellings:
            hint = did_you_mean(text, known) or f"; use {', '.join(known)}"
            raise InputError(f"no {kind} {text} for this data{hint}")
        names += spellings[plain(text)]
    return list(dict.fromkeys(names))
