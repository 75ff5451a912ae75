"""Runs in a checkout of 0.1: records an hour of the videos, over and over, in the demo's car."""

import sys
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path

from driver_models.bundle import STARTER, Bundle
from driver_models.intention.predictor import Predictor
from vehicle_agent.advisor import Advisor
from vehicle_agent.drives.recorder import SEGMENT_TICKS, Recorder
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.synthetic.script import DEMO

folder, *videos = sys.argv[1:]
seen = [each.tick for video in videos for each in replay_footage(Footage(video)).outcomes]
ticks = (
    replace(tick, index=index, vehicle=DEMO.vehicle(index / 25 % DEMO.seconds))
    for index, tick in zip(count(1), cycle(seen))
)
advisor, recorder = Advisor(Predictor(Bundle.load(STARTER))), Recorder(Path(folder), 2**40, "ann")
for _ in range(60):
    recorder.write(list(map(advisor.step, islice(ticks, SEGMENT_TICKS))))
