"""Runs every check. One that fails does not hide the others."""

import logging
import shutil
import tempfile
import time
from pathlib import Path

from foreglance.errors import InputError, describe
from foreglance.files import require_writable
from foreglance_export.runner import load_on_cpu
from vehicle_agent.alerts import sinks
from vehicle_agent.doctor.abilities import abilities
from vehicle_agent.doctor.distraction import check_distraction
from vehicle_agent.doctor.finding import Finding, Findings
from vehicle_agent.doctor.learning import check_fleet, check_trainer
from vehicle_agent.doctor.models import check_backends, check_face_networks, check_models
from vehicle_agent.doctor.sensors import WATCH_S, check_camera, check_can, check_position
from vehicle_agent.doctor.yaw_sign import check_yaw_sign
from vehicle_agent.live.config import AlertsConfig, Config, load_config
from vehicle_agent.live.health import Health
from vehicle_agent.live.load import hottest_c
from vehicle_agent.live.threads import Supervisor
from vehicle_agent.live.vehicle_feed import start_vehicle_feeds
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.road_map import load_road_map

MIN_FREE_MB = 200
_QUIET_LOGGERS = ("vehicle_agent.live", "vehicle_agent.drives", "foreglance_export", "fleet_link")


def examine(config_path: Path, bench: bool) -> list[Finding]:
    for name in _QUIET_LOGGERS:  # the findings say it all
        logging.getLogger(name).setLevel(logging.ERROR)
    findings = Findings()
    with findings.checking("configuration", "Correct the file, or name another with --config."):
        config = load_config(config_path)
    if findings:
        return findings
    findings.append(Finding("configuration", "ok", str(config_path)))
    findings.append(_check_driver_side(config))

    face_graphs = check_face_networks(findings, config)
    graphs = face_graphs | check_models(findings, config)
    tracker = FaceTracker(face_graphs, load_on_cpu, config.driver_side) if face_graphs else None
    findings.append(check_distraction(config))
    _check_sensors(findings, config, tracker)
    findings.extend(check_yaw_sign(config))
    with findings.checking("back end", 'Install TensorRT, or set backend = "auto".'):
        findings.extend(check_backends(config, graphs, bench))
    with findings.checking("disk", f"Make {config.state_dir} writable for this user."):
        findings.append(_check_disk(config))
    if config.alerts.jsonl:
        findings.append(check_alert_log(config.alerts.jsonl, config.state_dir))
    findings.append(_check_temperature(config))
    _check_outputs(findings, config.alerts)
    if config.fleet:
        with findings.checking(
            "fleet", "Copy the whole folder from `cloud-aggregator enroll` again."
        ):
            findings.append(check_fleet(config.fleet))
    if config.learning.enabled:
        findings.append(check_trainer())
    return [*findings, *abilities(config)]


def _check_driver_side(config: Config) -> Finding:
    if config.driver_side == "auto":
        remedy = 'Set `driver_side` to "left" or "right", or a passenger may be watched instead.'
        return Finding("driver's side", "warn", "not set; the nearest face is taken", remedy)
    return Finding("driver's side", "ok", config.driver_side)


def _check_sensors(findings: Findings, config: Config, tracker: FaceTracker | None) -> None:
    supervisor, vehicle = Supervisor(Health()), None
    with findings.checking("CAN", "Correct the vehicle profile or its DBC."):
        vehicle = start_vehicle_feeds(supervisor, config)
    listen_until = time.monotonic() + WATCH_S
    findings.extend(check_camera(supervisor, "cabin_camera", config.cabin, tracker))
    if config.road:
        findings.extend(check_camera(supervisor, "road_camera", config.road))
    if vehicle:
        time.sleep(max(listen_until - time.monotonic(), 0))
        state, faults = vehicle.at(time.monotonic()), supervisor.health.faults
        findings.append(check_can(config.can, state, faults.get("can_bus")))
        if config.gnss.gpsd or config.gnss.map:
            findings.append(check_position(state, faults.get("gnss")))
    supervisor.stop()
    if config.gnss.map:
        with findings.checking("map", "Point `gnss.map` at an .osm.pbf extract of the region."):
            findings.append(
                Finding("map", "ok", f"{len(load_road_map(config.gnss.map).junctions)} junctions")
            )


def _check_outputs(findings: Findings, alerts: AlertsConfig) -> None:
    if alerts.sound:
        with findings.checking(
            "speaker", "Set `sound_device` to one in `aplay -L`, or `sound = false`."
        ):
            sinks.SoundSink(alerts.sound_device, volume=0.3).play("long_glance")
            findings.append(Finding("speaker", "ok", "you should have heard a beep"))
    if alerts.gpio_line is not None:
        with findings.checking("GPIO", "Check `gpio_chip` and `gpio_line` against `gpioinfo`."):
            sinks.GpioSink(alerts.gpio_chip, alerts.gpio_line).pulse()
            findings.append(Finding("GPIO", "ok", "you should have seen the lamp for a second"))


def _check_disk(config: Config) -> Finding:
    config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=config.state_dir) as probe:
        probe.write(b"writable")
    free_mb = shutil.disk_usage(config.state_dir).free / 1e6
    quota_mb, days = config.recording.quota_mb, config.recording.keep_days
    detail = f"{free_mb:,.0f} MB free in {config.state_dir}; drives may fill {quota_mb:,.0f} MB"
    if days:
        detail += f", and are deleted after {days:g} days"
    if free_mb < MIN_FREE_MB:
        return Finding("disk", "fail", detail, "Free some space, or lower `recording.quota_mb`.")
    return Finding("disk", "ok", detail)


def check_alert_log(path: Path, state_dir: Path) -> Finding:
    """A relative path is under /etc/foreglance, where the service may not write."""
    try:
        require_writable(path.parent)
    except (InputError, OSError) as error:
        remedy = f"Set `alerts.jsonl` to a file under {state_dir}."
        return Finding("alert log", "warn", describe(error), remedy)
    return Finding("alert log", "ok", str(path))


def _check_temperature(config: Config) -> Finding:
    temperature_c = hottest_c(config.heat.zones)
    if temperature_c is None:
        return Finding(
            "temperature", "warn", "no readable sensor", "Work will not be shed under heat."
        )
    if temperature_c > config.heat.shed_above_c:
        remedy = "Check the fan and the airflow, or choose a lower power mode."
        return Finding("temperature", "fail", f"{temperature_c:.0f} °C", remedy)
    return Finding("temperature", "ok", f"{temperature_c:.0f} °C")
