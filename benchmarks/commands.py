"""Every command, as a process, on a small input and on one ten times as large.

`python -m benchmarks.commands [--small] [WORD...]` runs the cases that have any of the words.
"""

import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import inputs
from benchmarks.common import Cost, cost_of, data_folder, program
from driver_models.bundle import STARTER
from foreglance.console import print_table
from tests.support.programs import chromium, eventually
from tests.support.unit import Unit

TOYOTA = "--vehicle=toyota --dbc {data:can/toyota_2024.dbc}"
RAV4 = "{data:can/toyota_rav4.log.gz}"
ONCE, MINUTES, HOURS, MEGABYTES = (None,), (1, 10), (60, 600), (100, 1000)
CLIPS, IMAGES, SIGNALS, ROUNDS = (160, 1600), (1800, 18_000), (50_000, 500_000), (100, 1000)

# {NAME:ARGUMENTS} is the path that a function of that name gives. N stands for the size.
AGENT = {
    "--help": ONCE,
    "demo": ONCE,
    "doctor --config {config:}": ONCE,
    "models": ONCE,
    "replay {video_of_height:N}": (480, 1080, 2160),
    f"replay {{video_of_minutes:N}} --can {{can_log:candump,1000}} {TOYOTA} --out=.": (6, 60),
    "replay {video_of_minutes:N} --video --out=.": MINUTES,
    "replay {video_of_height:480} --can {position_csv:} --map {street_map:N}": (500_000, 5_000_000),
    "replay {recorded_drive:N} --out=.": HOURS,
    "label {recorded_drive:N}": HOURS,
    "extract {recorded_drive:N} --out=clips": HOURS,
    f"signals {{can_log:candump,N}} {TOYOTA}": MEGABYTES,
    f"signals {{can_log:asc,N}} {TOYOTA}": MEGABYTES,
    f"signals {{can_log:savvycan,N}} {TOYOTA}": MEGABYTES,
    f"signals {{blf_log:N}} {TOYOTA}": (200_000, 2_000_000),
    "signals {speed_csv:N}": (36_000, 360_000),
    f"label {{can_log:candump,N}} {TOYOTA}": MEGABYTES,
    "survey {can_log:candump,N} --dbc {data:can/toyota_2024.dbc} --match=speed": MEGABYTES,
    f"signals {RAV4} --vehicle=toyota --dbc {{large_dbc:N}}": SIGNALS,
    "extract {annotated_video:N} --out=images": MINUTES,
    "aicity submit {annotated_video:N} --model {activity_model:} --out=submission": MINUTES,
    "aicity score {submission:N} {annotated_video:N}": MINUTES,
    "import-images {state_farm:N} --config {config:}": (200, 2000),
    "erase --config {config:N}": CLIPS,
}
AGGREGATOR = {
    "--help": ONCE,
    "train {clip_store:N} --folds=0 --out=model": CLIPS,
    "evaluate {clip_store:N}": CLIPS,
    "evaluate {data:brain4cars}": ONCE,
    "train {state_farm:N} --epochs=1 --out=model": IMAGES,
    "evaluate {state_farm:N} --model {activity_model:}": IMAGES,
    "simulate {data:brain4cars} --method=fedavg --rounds {size:N}": (5, 50),
    "demo": ONCE,
    "init 127.0.0.1": ONCE,
    "status --state {fleet:N}": ROUNDS,
    "enroll new --state {fleet:N}": ROUNDS,
    "revoke a --state {fleet:N}": ROUNDS,
    "propose {starter:} --state {fleet:N}": ROUNDS,
    "rollback --state {fleet:N}": ROUNDS,
    "export --out=model --state {fleet:N}": ROUNDS,
}


def unit(clips=0):
    if clips:
        shutil.copytree(inputs.clip_store(clips), "state/drivers/default/clips")
    cabin, activity = {"source": inputs.video_of_height(720)}, {"model": inputs.activity_model()}
    return Unit(Path.cwd(), cabin=cabin, activity=activity)


MAKERS = vars(inputs) | {
    "config": lambda *clips: unit(*clips).config,
    "data": lambda name: data_folder() / name,
    "fleet": lambda size: shutil.copytree(inputs.fleet(size), "fleet"),
    "size": str,
    "starter": lambda: STARTER,
}


def command(name, template):
    def argument(word, size):
        if not (found := re.fullmatch(r"\{(\w+):(.*)\}", word)):
            return word
        given = (size if each == "N" else each for each in found[2].split(",") if each)
        return MAKERS[found[1]](*(int(each) if str(each).isdecimal() else each for each in given))

    return lambda size: cost_of(program(name), *(argument(each, size) for each in template.split()))


def first_prediction(_):
    running, started = unit().start(), time.perf_counter()
    try:
        eventually(lambda: running.prediction()["status"] == "ok")
        return Cost(time.perf_counter() - started, None)
    finally:
        running.stop()


def report_in_browser(minutes):
    cost_of(program("vehicle-agent"), "replay", inputs.recorded_drive(minutes), "--out=.")
    with chromium() as browser:
        page, started = browser.new_context(offline=True).new_page(), time.perf_counter()
        page.goto(Path("report.html").resolve().as_uri())
        page.locator("figure").last.click()
        return Cost(time.perf_counter() - started, None)


def cases():
    yield "vehicle-agent run, to its first prediction", ONCE, first_prediction
    yield "A report in Chromium, to its last event", HOURS, report_in_browser
    for name, templates in (("vehicle-agent", AGENT), ("cloud-aggregator", AGGREGATOR)):
        for template, sizes in templates.items():
            yield f"{name} {template}", sizes, command(name, template)


def main(words, small):
    os.environ["FOREGLANCE_MODELS"] = str(inputs.face_networks())
    rows = []
    for title, sizes, measure in cases():
        chosen = not words or any(word in title for word in words)
        for size in (sizes[:1] if small else sizes) if chosen else ():
            with tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)
                os.environ["XDG_CACHE_HOME"] = scratch  # so that a map is indexed each time
                rows.append({"command": title, "size": size, **measure(size)._asdict()})
            print(*rows[-1].values(), file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main([each for each in sys.argv[1:] if each != "--small"], "--small" in sys.argv)
