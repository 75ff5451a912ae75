import base64
import io
import json
import re
import tarfile

from tests.emulated import image
from tests.emulated.machine import INSTALL
from tests.support.programs import agent, json_lines

CURRENT = "readlink /opt/foreglance/current"
RELEASES = "ls -d /opt/foreglance/releases/*"
DRIVES = "ls /var/lib/foreglance/drives"
SETTINGS = "cat /etc/foreglance/*"


def running_release(unit):
    command_line = unit.run(f"tr '\\0' ' ' </proc/{unit.service('MainPID')}/cmdline")
    return command_line.partition("/bin/python")[0]


def test_a_power_cut_while_driving_and_upgrading_leaves_the_old_version_and_the_drive(
    unit, tmp_path
):
    old, releases = unit.run(CURRENT), unit.run(RELEASES)
    drive = unit.run(DRIVES).split()[-1]
    unit.run(f"systemd-run {INSTALL}")
    unit.run("until grep -qse '--requiremen[t]' /proc/*/cmdline; do sleep 1; done; sync")
    unit.run("sleep 4")  # what is recorded from here on has only the recorder's own syncs
    last_s = unit.wait_until_healthy()["prediction"]["t"]
    unit.cut_power()

    unit.boot()
    unit.wait_until_healthy()
    assert running_release(unit) == old
    assert unit.run(RELEASES) != releases
    archive = base64.b64decode(unit.run(f"tar -cC /var/lib/foreglance/drives {drive} | base64"))
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(tmp_path, filter="data")
    predictions = json_lines(agent("replay", tmp_path / drive).stdout)
    assert predictions[-1]["t"] >= last_s - 2
    assert predictions[-1]["speed_kmh"] == 72


def test_an_upgrade_keeps_settings_and_drives_and_outlasts_a_power_cut_at_its_end(unit):
    old, settings, drives = unit.run(CURRENT), unit.run(SETTINGS), unit.run(DRIVES)
    unit.run(INSTALL, within_s=300)
    new = unit.run(CURRENT)
    assert running_release(unit) == new != old
    assert unit.run(RELEASES).split() == [old, new]
    unit.cut_power()

    unit.boot()
    unit.wait_until_healthy()
    assert running_release(unit) == new
    assert unit.run(SETTINGS) == settings
    assert unit.run(DRIVES).startswith(drives)


def test_a_failed_upgrade_reverts_though_it_passed_doctor(unit):
    old, releases = unit.run(CURRENT), unit.run(RELEASES)
    service = "/srv/foreglance/firmware_configs/systemd/foreglance-agent.service"
    unit.run(f"sed -i 's/agent run /agent crash /' {service}")
    try:
        status, output = unit.attempt(INSTALL, within_s=300)
    finally:
        unit.run(f"sed -i 's/agent crash /agent run /' {service}")
    assert status == 1 and "The upgrade failed" in output, output
    assert re.search("^sandbox +ok ", output, re.MULTILINE) and " fail " not in output
    unit.wait_until_healthy()
    assert running_release(unit) == old
    assert unit.run(RELEASES) == releases


def test_an_installed_version_0_1_is_upgraded_with_its_settings_and_drives(machine):
    machine.cut_power()
    image.make_disk(machine.disk, image.VERSION_0_1)
    machine.boot(cores=1)  # 0.1 cannot start while a core is offline
    installer = "/srv/old/firmware_configs/install.sh"
    machine.run(f"sed -i 's/cuda-bindings==12/cuda-python==12/' {installer}")  # the image has this
    options = "--board emulated --camera emulated --vehicle synthetic --face-networks /srv/face"
    machine.run(f"{installer} {options}", within_s=600)
    machine.slow_the_camera()
    machine.wait_for(lambda state: state["prediction"] and state["prediction"]["t"] > 3)
    assert machine.run("vehicle-agent --version") == "0.1.0"
    old, settings, drives = machine.run(CURRENT), machine.run(SETTINGS), machine.run(DRIVES)

    machine.run(f"{INSTALL} --driver-side right --face-networks /srv/face", within_s=300)
    machine.cut_power()
    machine.boot()
    machine.wait_until_healthy()
    assert running_release(machine) == machine.run(CURRENT) != old
    assert machine.run(SETTINGS) == f'driver_side = "right"\n{settings}'
    assert machine.run(DRIVES).startswith(drives)
    [driver] = json.loads(machine.run("vehicle-agent driver --json"))
    assert driver["drives"] == len(machine.run(DRIVES).split())
    last_old = f"/var/lib/foreglance/drives/{drives.split()[-1]}"
    assert json_lines(machine.run(f"vehicle-agent replay {last_old} 2>/dev/null"))[2]["t"] == 3
