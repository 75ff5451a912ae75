import base64
import re

import numpy as np

CAMERA_DRIVER = "/sys/bus/platform/drivers/vivid"
DROP_INS = "/etc/systemd/system/foreglance-agent.service.d"


def test_the_installer_leaves_a_unit_that_passes_doctor_in_the_sandbox(first_install, unit):
    output, journal = first_install
    for check in ("sandbox", "driver's side", "CAN", "speaker", "disk"):
        assert re.search(rf"^{check} +ok ", output, re.MULTILINE), output
    assert re.search(r"^cabin camera .* 320×180 at [45] frames", output, re.MULTILINE)
    assert "cabin camera" not in journal  # though the agent has been stopped once
    unit.run("dpkg --status nvidia-l4t-gstreamer nvidia-l4t-dla-compiler python3-libnvinfer")
    unit.run("systemctl is-enabled foreglance-agent; systemctl is-active foreglance-can")


def test_offline_cores_abort_onnx_runtime_but_not_the_service_or_the_command(unit):
    status, output = unit.attempt("/opt/foreglance/current/bin/python -c 'import onnxruntime'")
    assert status and "Assertion" in output
    assert "face_mesh" in unit.run("runuser -u nobody -- vehicle-agent models")


def test_socketcan_gives_the_speed_and_a_silent_bus_is_a_fault_on_which_nothing_is_sent(unit):
    assert unit.wait_until_healthy()["prediction"]["speed_kmh"] == 72
    sent = "cat /sys/class/net/can0/statistics/tx_packets"
    before = unit.run(f"systemctl stop car; {sent}")
    unit.wait_for(lambda state: "can_bus" in state["faults"])
    after = unit.run(f"sleep 6; {sent}; systemctl start car")  # the agent reopens the bus meanwhile
    assert before == after
    unit.wait_until_healthy()


def test_a_v4l2_camera_that_freezes_or_is_unplugged_shows_as_a_fault_and_comes_back(unit):
    agent = unit.service("MainPID")
    freeze, thaw = (f"v4l2-ctl --set-ctrl horizontal_movement={mode}" for mode in (3, 4))
    unplug, plug = (f"echo vivid.0 >{CAMERA_DRIVER}/{action}" for action in ("unbind", "bind"))
    for fault, remedy in ((freeze, thaw), (unplug, plug)):
        unit.run(fault)
        try:
            unit.wait_for(lambda state: "cabin_camera" in state["faults"])
            unit.run("sleep 2")
            assert re.match("FAULT: .*cabin camera", unit.service("StatusText"))
        finally:
            unit.run(remedy)
        unit.wait_until_healthy()
    assert unit.service("MainPID") == agent


def test_a_warning_sounds_through_alsa(unit):
    """The camera shows a test pattern, so the driver is told that it cannot see them."""
    unit.run("systemctl restart foreglance-agent")
    record = "arecord --device=hw:Loopback,1,0 --format=S16_LE --rate=16000 -t raw /run/heard"
    unit.run(f"systemd-run --collect --unit=microphone {record}")
    unit.wait_for(lambda state: any(each["level"] == "warning" for each in state["alerts"]))
    heard = unit.run("sleep 2; systemctl stop microphone; base64 /run/heard")
    samples = np.frombuffer(base64.b64decode(heard), "<i2").astype(float)
    assert np.sum(abs(samples) > 3000) > 0.1 * 16_000
    assert 200 < np.argmax(abs(np.fft.rfft(samples))) * 16_000 / len(samples) < 8000


def test_the_hardened_service_has_no_privileges_and_writes_only_its_own_folders(unit):
    agent = unit.service("MainPID")
    status = dict(re.findall(r"(\w+):\t(\w+)", unit.run(f"cat /proc/{agent}/status")))
    assert status["Uid"] == unit.run("id -u foreglance") != "0"
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    own = ["/var/lib/foreglance", "/var/cache/foreglance", "/run/foreglance"]
    folders = " ".join([*own, "/etc/foreglance /opt/foreglance /tmp /var/tmp /home /usr/local"])
    writable = unit.run(f"nsenter --mount --target {agent} find {folders} -maxdepth 0 -writable")
    assert writable.split() == own


def test_the_service_reaches_an_argus_socket_that_is_made_late_and_made_again(unit):
    call = f"python3 -IS /usr/local/sbin/argus.py {unit.service('MainPID')}"
    assert [unit.run(call), unit.run(call)] == ["hello", "hello"]


def test_the_watchdog_leaves_a_working_agent_alone_and_replaces_a_hung_one(unit):
    agent = unit.service("MainPID")
    unit.wait_for(lambda state: state["prediction"]["t"] > 6)
    assert unit.service("MainPID") == agent
    assert "Watchdog timeout" not in unit.run("journalctl --boot --unit=foreglance-agent")
    unit.run(f"kill -STOP {agent}; while [ -e /proc/{agent} ]; do sleep 1; done", within_s=10)
    unit.wait_until_healthy()
    assert "Watchdog timeout" in unit.journal()


def test_the_bug_report_shows_a_camera_that_only_the_sandbox_hides(unit):
    unit.run(f"mkdir -p {DROP_INS}; printf '[Service]\\nPrivateDevices=yes\\n' >{DROP_INS}/x.conf")
    try:
        report = unit.run("vehicle-agent bug-report", within_s=120)
    finally:
        unit.run(f"rm -r {DROP_INS}")
    expected = ["R36 (release)", "platform:vivid", "link/can", "Loopback", "PrivateDevices=yes"]
    expected += ["numpy==1.26", "fail  cabin camera", "ok    CAN", "face_mesh on onnxruntime"]
    assert [text for text in expected if text not in report] == [], report
    unit.wait_until_healthy()
