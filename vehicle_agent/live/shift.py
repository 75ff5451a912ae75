"""One driver's time at the wheel: what the warnings know of them, and all that records them."""

from functools import partial

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.alerts.log import append_alerts
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.video import Frame, VideoRecorder, WarningVideoRecorder
from vehicle_agent.live.config import Config
from vehicle_agent.live.health import Health
from vehicle_agent.live.load import LoadMonitor, Shed
from vehicle_agent.live.outputs import Listener, alert_listener
from vehicle_agent.live.saved_calibration import (
    SAVE_EVERY_S,
    calibration_path,
    load_calibration,
    save_calibration,
)
from vehicle_agent.live.state_folder import drives_folder
from vehicle_agent.live.threads import Mailbox, Supervisor
from vehicle_agent.perception.perceiver import Perceiver


class Shift:
    """It has its own threads, so that once they have stopped, nothing writes this driver's data."""

    def __init__(self, config: Config, driver: str, health: Health) -> None:
        self._config, self.driver = config, driver
        self.supervisor = Supervisor(health)
        self.advisor = Advisor(None, driver=driver)  # model serving gives it a predictor
        self.listeners: list[Listener] = []
        quota_bytes = int(config.recording.quota_mb * 1e6)
        self.recorder = Recorder(drives_folder(config.state_dir), quota_bytes, driver)
        self._calibration_path = calibration_path(config.state_dir, driver)
        self.saved_calibration = load_calibration(self._calibration_path)

    def keep_records(self, perceiver: Perceiver, load: LoadMonitor) -> None:
        config, recorder = self._config, self.recorder
        ticks = Mailbox(
            self.supervisor, "recording", recorder.write, 60 * TICKS_PER_SECOND, every_s=1.0
        )
        self.listeners.append(ticks.put)
        if config.recording.video:
            self._record_video(recorder, perceiver, load)
        if config.alerts.jsonl:
            append = partial(append_alerts, config.alerts.jsonl, self.driver)
            self.listeners.append(alert_listener(self.supervisor, "alert_log", append))
        self._keep_calibration()

    def end(self, within_s: float = 3.0) -> bool:
        """Whether all that was waiting has been written, and every thread has stopped."""
        self.listeners = []
        return self.supervisor.stop(within_s)

    def _record_video(self, recorder: Recorder, perceiver: Perceiver, load: LoadMonitor) -> None:
        only_warnings = self._config.recording.video == "warnings"
        video = WarningVideoRecorder(recorder) if only_warnings else VideoRecorder(recorder)
        frames = Mailbox(
            self.supervisor, "video_recording", video.write, 25, every_s=0.1, finish=video.close
        )

        def keep_frame(outcome: Outcome) -> None:
            view, tick = perceiver.view, outcome.tick
            fresh = tick.face_in_frame is not None and load.shed < Shed.PICTURES
            warned = any(alert.level == "warning" for alert in outcome.alerts)
            frames.put(Frame(tick.index, view.picture if view and fresh else None, warned))

        self.listeners.append(keep_frame)

    def _keep_calibration(self) -> None:
        save = partial(save_calibration, self._calibration_path)
        recent = Mailbox(self.supervisor, "calibration_file", save, 600, every_s=SAVE_EVERY_S)

        def offer(outcome: Outcome) -> None:
            if outcome.tick.index % TICKS_PER_SECOND == 0:
                recent.put(outcome.tick.calibration)

        self.listeners.append(offer)
