"""The live agent: the pipeline on the monotonic clock, with everything else in side threads."""

import time
from contextlib import suppress
from itertools import count

from driver_models.features.names import TICKS_PER_SECOND
from foreglance_export.runtime import Runtime
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.forecast import Prediction
from vehicle_agent.live.camera_feed import CameraFeed
from vehicle_agent.live.config import Config
from vehicle_agent.live.distraction import start_distraction
from vehicle_agent.live.health import Health
from vehicle_agent.live.load import FEWEST_FPS, LoadMonitor, Shed, hottest_c
from vehicle_agent.live.outputs import Listener, start_outputs
from vehicle_agent.live.scoring import LiveScore
from vehicle_agent.live.shift import Shift
from vehicle_agent.live.systemd import notify, report_alive
from vehicle_agent.live.threads import Supervisor
from vehicle_agent.live.vehicle_feed import start_vehicle_feeds
from vehicle_agent.perception.face_networks import face_graphs
from vehicle_agent.perception.junctions import JunctionFinder
from vehicle_agent.perception.lanes import LaneReader
from vehicle_agent.perception.perceiver import Perceiver
from vehicle_agent.perception.probes import probes_for
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.road_map import load_road_map

_TICK_S = 1 / TICKS_PER_SECOND
_EARLY_S = 0.015  # ticks' windows overlap by this, so that a camera's jitter loses no frame
_TOO_FEW_FRAMES = f"under {FEWEST_FPS} frames a second are watched, so warnings may be missed"


class Agent:
    def __init__(self, config: Config, driver: str) -> None:
        self.config = config
        with suppress(OSError):  # the recorder reports it; warnings need no disk
            config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.health = Health()
        self.supervisor = Supervisor(self.health)
        self.load = LoadMonitor(config.heat.shed_above_c)
        self.runtime = Runtime(config.backend, config.state_dir / "engines", probes_for)
        tracker = FaceTracker(
            face_graphs(config.face_networks), self.runtime.load, config.driver_side
        )
        self.shift = Shift(config, driver, self.health)
        self.next_shift: Shift | None = None  # takes over as the next second begins
        self.settings = config.warnings  # any thread may replace them
        self.perceiver = Perceiver(tracker, saved=self.shift.saved_calibration)
        self.latest: Outcome | None = None
        self.prediction: Prediction | None = None
        self.link_state = "connecting" if config.fleet else "not set up"  # the link keeps it
        self.listeners: list[Listener] = []
        self.self_score = LiveScore()
        self._lanes = LaneReader()
        self._stop_requested = False

    @property
    def driver(self) -> str:
        return self.shift.driver

    @property
    def advisor(self) -> Advisor:
        return self.shift.advisor

    @property
    def faults(self) -> dict[str, str]:
        """Each part that is not working, and why."""
        lost_senses = self.latest.assessment.lost_senses if self.latest else {}
        return lost_senses | self.health.faults

    def request_stop(self) -> None:
        """Safe in a signal handler, as it takes no lock."""
        self._stop_requested = True

    def run(self) -> None:
        try:
            self.listeners[:0] = start_outputs(self.supervisor, self.config, lambda: self.settings)
            self.listeners.append(self.self_score.start(self.supervisor).put)
            self._start_road_context()
            start_distraction(
                self.supervisor, self.config, self.perceiver.activity, self.load, self.runtime.load
            )
            self.supervisor.keep_running("load_monitor", self._watch_load)
            self._run_pipeline()
        finally:
            notify("STOPPING=1")
            self.shift.end()
            self.supervisor.stop()

    def _run_pipeline(self) -> None:
        vehicle = start_vehicle_feeds(self.supervisor, self.config)
        cabin = CameraFeed(self.supervisor, "cabin_camera", self.config.cabin)
        started = time.monotonic()
        notify("READY=1")
        for index in count(1):
            # A tick runs as soon as its frame arrives, and at its deadline if none does.
            opens = started + (index - 1) * _TICK_S
            time.sleep(max(opens - _EARLY_S - time.monotonic(), 0))
            if self._stop_requested:
                return
            if self.next_shift and index % TICKS_PER_SECOND == 1:
                self._begin_shift(self.next_shift)
            behind = time.monotonic() > opens + 3 * _TICK_S  # after a stall, catch up first
            frame = None if behind else cabin.take(opens - _EARLY_S, until=opens + _TICK_S)
            if frame:
                self.perceiver.see(frame[0] - started, frame[1])
            now, faults = time.monotonic(), tuple(sorted(self.health.faults))
            tick = self.perceiver.tick(index, vehicle.at(now), self._lanes.at(now), faults)
            self.advisor.settings = self.settings
            self.latest = outcome = self.advisor.step(tick)
            for listener in (*self.listeners, *self.shift.listeners):
                listener(outcome)
            if frame:
                self.load.record_latency(time.monotonic() - frame[0])
            if outcome.prediction:
                self.prediction = outcome.prediction
                report_alive(self.faults)

    def _begin_shift(self, shift: Shift) -> None:
        self.perceiver.change_driver(shift.saved_calibration)
        self.shift, self.next_shift = shift, None

    def _start_road_context(self) -> None:
        supervisor = self.supervisor
        if self.config.road:
            road = CameraFeed(supervisor, "road_camera", self.config.road)

            def read_lanes() -> None:
                frame = road.take(0, until=time.monotonic() + 0.25)
                if frame and self.load.shed < Shed.ROAD_CAMERA:
                    self._lanes.see(*frame)
                    self.health.recover("lane_reader")

            supervisor.keep_running("lane_reader", read_lanes)
        if extract := self.config.gnss.map:

            def load_map() -> None:
                self.perceiver.junctions = JunctionFinder(load_road_map(extract))
                self.health.recover("map")
                supervisor.stopping.wait()

            supervisor.keep_running("map", load_map, retry_s=60)

    def _watch_load(self) -> None:
        self.load.step(hottest_c(self.config.heat.zones))
        report, seats = self.health.report, self.perceiver.tracker.seats
        report("frame_rate", self.load.too_few_frames, _TOO_FEW_FRAMES)
        report("tensorrt", self.runtime.falls_short, "a graph runs on the CPU instead")
        report("choice_of_driver", seats.in_doubt, "two people sit in front; set driver_side")
        self.health.recover("load_monitor")
        self.supervisor.stopping.wait(1)
