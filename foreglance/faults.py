"""Each part of a unit that can fail: its name in words, and what to do about it."""

from typing import NamedTuple


class Part(NamedTuple):
    name: str
    remedy: str


_CAMERA = "Check the cable and the lens, then run `vehicle-agent doctor`."
_CAN = (
    "Turn the ignition on. Then check the transceiver, CAN-H and CAN-L, the bit rate, "
    "`systemctl status foreglance-can`, and that the profile is this car's."
)
_DISK = "Free some space in the state folder, and check that it can be written."
_LOGS = "Read `journalctl -u foreglance-agent`, and attach `vehicle-agent bug-report` to a report."
_MODEL = "Run `vehicle-agent models`, and check the model's path in the configuration."

_PARTS = {
    "cabin_camera": Part("cabin camera", _CAMERA),
    "road_camera": Part("road camera", _CAMERA),
    "frame_rate": Part(
        "frame rate",
        "Give the camera more light or a faster mode, and stop other work on the unit.",
    ),
    "face": Part(
        "view of the driver",
        "Sit in the driver's seat and aim the camera at your face; check `rotate_deg`.",
    ),
    "eyes": Part("view of the eyes", "Take off dark glasses, or move the camera nearer."),
    "calibration": Part("calibration", "Fix the camera firmly. It calibrates again on the road."),
    "choice_of_driver": Part("choice of driver", "Set `driver_side` in the configuration."),
    "can_bus": Part("CAN bus", _CAN),
    "speed": Part("speed signal", _CAN),
    "gnss": Part("GNSS", "Start gpsd, and give the antenna a view of the sky."),
    "map": Part("map", "Check `gnss.map` in the configuration."),
    "speaker": Part("speaker", "Plug it in, and set `alerts.sound_device` from `aplay -L`."),
    "speech": Part("speech", "Install espeak-ng."),
    "gpio": Part("GPIO line", "Check `alerts.gpio_chip`, the line's number and its pinmux."),
    "recording": Part("recording", _DISK),
    "video_recording": Part("video recording", _DISK),
    "alert_log": Part("alert log", _DISK),
    "event_outbox": Part("saving of events", _DISK),
    "event_sending": Part("sending of events", _DISK),
    "calibration_file": Part("saving of the calibration", _DISK),
    "expiry": Part("deletion of old drives", _DISK),
    "control": Part("change of driver", "Run only one agent on this state folder. " + _DISK),
    "fleet_orders": Part("erasure by the fleet", _DISK),
    "fleet_link": Part("fleet link", "Check the network, the clock and the unit's `link.toml`."),
    "intention_model": Part("manoeuvre model", _MODEL),
    "activity_model": Part("activity model", _MODEL),
    "distraction_model": Part(
        "distraction model", "Let the unit cool, or run `vehicle-agent models --distraction`."
    ),
    "tensorrt": Part("GPU", "Run `vehicle-agent doctor --bench`."),
}


def part_of(key: str) -> Part:
    """`key` is as in a heartbeat's faults. One from a newer unit gets plain words too."""
    return _PARTS.get(key) or Part(key.replace("_", " "), _LOGS)
