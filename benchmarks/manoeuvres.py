"""Labels, and moves as they begin, against the public labels of UAH-DriveSet and DR(eye)VE.

Each lane-change rule has one threshold. For each UAH driver it is chosen on the other four, as the
value whose worse figure is furthest above its target. The turn rules' constants were chosen on the
DR(eye)VE drives whose number leaves 1, 2 or 3 when divided by 5.
"""

import csv
import gzip
from collections import defaultdict
from math import nan
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.common import data_folder
from foreglance.console import print_table
from vehicle_agent.commands.can_options import CanOptions
from vehicle_agent.manoeuvres import detector, lane_changes
from vehicle_agent.manoeuvres.labels import Survey
from vehicle_agent.manoeuvres.motion import Motion, motion_of, states_of_log

EARLY_S = 0.5


class Drive(NamedTuple):
    name: str
    motions: np.ndarray  # a row for each tick
    events: list  # each one's kind, start and end

    def without(self, field):
        motions = self.motions.copy()
        motions[:, Motion._fields.index(field)] = nan
        return self._replace(motions=motions)


def part_of(drive):
    return "tuning" if int(drive) % 5 in (1, 2, 3) else "held out"


def drives_of(name):
    folder, truth = data_folder() / "drives" / name, defaultdict(list)
    with (folder / "manoeuvres.csv").open() as file:
        for row in csv.DictReader(file):
            truth[row["drive"]].append(row)
    times = ("crossing_s", "crossing_s") if name == "uah" else ("start_s", "end_s")
    for path in sorted(folder.glob("*.csv.gz")):
        drive = path.name.removesuffix(".csv.gz")
        with gzip.open(path, "rt") as file:  # the product's clock counts from the first row
            first_s = float(next(csv.DictReader(file))["t"])
        states = states_of_log(CanOptions().read(path)[1])
        yield Drive(
            drive,
            np.array([motion_of(state) for _, state in states]),
            [(row["manoeuvre"], *(float(row[t]) - first_s for t in times)) for row in truth[drive]],
        )


def labels(drive):
    return [(each.kind, each.onset / 25) for each in Survey(drive.motions).manoeuvres()]


def moves(drive, told=False):
    """If `told`, the detector has a right prediction for the 5 s before each manoeuvre."""
    sides = {
        index: [kind.partition("_")[0]]
        for kind, start_s, _ in (drive.events if told else [])
        for index in range(round(25 * start_s) - 125, round(25 * start_s))
    }
    step, motions = detector.MoveDetector().step, map(Motion._make, drive.motions.tolist())
    seen = (step(index / 25, each, sides.get(index, ())) for index, each in enumerate(motions))
    return [(each.kind, each.t) for each in dict.fromkeys(filter(None, seen))]


def match(answers, events, before_s, after_s):
    """For each answer, how long before its event's start it came, or None. None counts twice."""
    leads, events = [], list(events)
    for kind, t in answers:
        fitting = (e for e in events if e[0] == kind and e[1] - before_s <= t <= e[2] + after_s)
        if event := next(fitting, None):
            events.remove(event)
        leads.append(event[1] - t if event else None)
    return leads


def trials(drives, find, name="_lane_change"):
    """For each drive: its hours, its number of events, and each answer's lead."""
    found = {}
    for drive in drives:
        answers, events = (
            [each for each in listed if each[0] in ("left" + name, "right" + name)]
            for listed in (find(drive), drive.events)
        )
        leads = match(answers, events, *((4, 2) if name == "_turn" else (5, 1)))
        found[drive.name] = len(drive.motions) / 25 / 3600, len(events), leads
    return found


def score(found, counts=lambda name: True):
    hours, events, leads = zip(*(each for name, each in found.items() if counts(name)), strict=True)
    leads = [lead for each in leads for lead in each]
    right = [lead for lead in leads if lead is not None]
    return {
        "events": sum(events),
        "recall": len(right) / sum(events),
        "precision": len(right) / max(len(leads), 1),
        "early": sum(lead >= EARLY_S for lead in right) / sum(events),
        "false_per_hour": (len(leads) - len(right)) / sum(hours),
        "median_lead_s": median(right) if right else None,
    }


def leave_one_driver_out(drives, find, module, constant, low, high, headroom):
    """Prints a row for each driver, for all together, and for the value that is shipped."""
    values = np.linspace(low, high, 11).round(2).tolist()
    shipped, tried, pooled, rows = getattr(module, constant), {}, {}, []
    for value in {*values, shipped}:
        with patch.object(module, constant, value):
            tried[value] = trials(drives, find)
    for driver in sorted({drive.name[:2] for drive in drives}):
        others = {v: score(tried[v], lambda name, d=driver: name[:2] != d) for v in values}
        best = max(values, key=lambda value, others=others: headroom(others[value]))
        own = {name: each for name, each in tried[best].items() if name[:2] == driver}
        pooled |= own
        rows.append({"drives": f"{driver}, held out", constant: best} | score(own))
    rows.append({"drives": "all, held out", constant: None} | score(pooled))
    rows.append({"drives": "all, as shipped", constant: shipped} | score(tried[shipped]))
    print_table(rows)


def labelling(recall, precision):
    return lambda scored: min(scored["recall"] / recall, scored["precision"] / precision)


def seeing(scored):
    """Late and false moves, each as a share of those allowed."""
    return -max((1 - scored["early"]) / 0.25, scored["false_per_hour"] / 10)


def main():
    uah, dreyeve = list(drives_of("uah")), list(drives_of("dreyeve"))
    no_lane = [drive.without("offset_m") for drive in uah]
    print("Labels, with the lane")
    leave_one_driver_out(uah, labels, lane_changes, "NEAR_LINE", 0.24, 0.34, labelling(0.9, 0.9))
    print("\nLabels, by yaw rate alone")
    leave_one_driver_out(no_lane, labels, lane_changes, "CLEAR", 1.4, 1.8, labelling(0.25, 0.75))
    print("\nLive, with the lane")
    leave_one_driver_out(uah, moves, detector, "MARGIN_M", -0.15, 0.05, seeing)
    print("\nAs shipped")
    no_yaw = [drive.without("yaw_rate_deg_s") for drive in uah]
    rows = {
        "live, with the lane, if predicted": score(trials(uah, lambda each: moves(each, True))),
        "live, with the lane and no yaw rate": score(trials(no_yaw, moves)),
        "live, by yaw rate alone": score(trials(no_lane, moves)),
        "live, by yaw rate, if predicted": score(trials(no_lane, lambda each: moves(each, True))),
    }
    for find in labels, moves:
        found = trials(dreyeve, find, "_turn")
        for part in "held out", "tuning":
            rows[f"turn {find.__name__}, {part}"] = score(found, lambda n, p=part: part_of(n) == p)
    print_table([{"work": work} | row for work, row in rows.items()])


if __name__ == "__main__":
    main()
