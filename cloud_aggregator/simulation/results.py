"""A sweep's tables and convergence plots."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from matplotlib.figure import Figure

from cloud_aggregator.simulation.experiment import Experiment, Row
from foreglance.files import write_atomically


def write_results(
    runs: Sequence[Experiment[Any]], rows: Sequence[list[Row]], out: Path
) -> list[Row]:
    """Returns the last round's scores, as mean and standard deviation over the seeds."""
    settings = [name for name in type(runs[0]).model_fields if name != "seed"]
    every = [run.model_dump() | row for run, own in zip(runs, rows, strict=True) for row in own]
    means = _over_seeds(every, [*settings, *runs[0].labels, "round"])
    final = [row for row in means if row["round"] == row["rounds"]]
    _write_csv(out / "rounds.csv", every)
    _write_csv(out / "results.csv", final)
    for metric in runs[0].curves:
        panels = [name for name in [*settings, *runs[0].labels] if name not in ("method", "model")]
        _plot(means, panels, metric, out / f"{metric}.png")
    return final


def for_reading(final: list[Row]) -> list[Row]:
    """With each spread beside its mean, and without the settings that every row shares."""
    shown = []
    for row in final:
        cells = {}
        for name, value in row.items():
            if f"{name}_sd" in row:
                spread = row[f"{name}_sd"]
                cells[name] = f"{value:.3f}" + ("" if spread is None else f" ± {spread:.3f}")
            elif name == "method" or (not name.endswith("_sd") and _varies(final, name)):
                cells[name] = str(value)
        shown.append(cells)
    return shown


def _varies(rows: list[Row], name: str) -> bool:
    return len({row[name] for row in rows}) > 1


def _grouped(rows: list[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return list(groups.values())


def _over_seeds(rows: list[Row], keys: list[str]) -> list[Row]:
    means = []
    for group in _grouped(rows, keys):
        mean = {key: group[0][key] for key in keys} | {"seeds": len(group)}
        for name in (name for name in group[0] if name not in (*keys, "seed")):
            values = [row[name] for row in group]
            mean |= {name: fmean(values), f"{name}_sd": stdev(values) if len(group) > 1 else None}
        means.append(mean)
    return means


def _write_csv(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue().encode())


def _plot(means: list[Row], settings: list[str], metric: str, path: Path) -> None:
    """A panel for each setting and a line for each method, of the first model that it scores."""
    settings = [name for name in settings if _varies(means, name)]
    panels, methods = _grouped(means, settings), list(dict.fromkeys(r["method"] for r in means))
    columns = min(len(panels), 2 if len(panels) < 7 else 3)
    lines = -(-len(panels) // columns)
    figure = Figure((5.5 * columns + 1.5, 3.2 * lines), layout="constrained")
    legend = {}
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, index, xlabel="round", ylabel=metric)
        axes.set_title(", ".join(f"{name} {panel[0][name]}" for name in settings), fontsize=10)
        axes.grid(alpha=0.3)
        for rows in _grouped(panel, ["method"]):
            curve, method = _grouped(rows, ["model"])[0], rows[0]["method"]
            points = [row["round"] for row in curve], [row[metric] for row in curve]
            (legend[method],) = axes.plot(*points, ".-", color=f"C{methods.index(method)}")
    figure.legend(legend.values(), legend.keys(), loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=80)
    write_atomically(path, picture.getvalue())
