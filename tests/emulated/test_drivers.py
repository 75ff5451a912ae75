"""The commands for drivers reach an agent that runs in its sandbox."""

import json

STATE = "/var/lib/foreglance"
NOT_THE_SERVICES = f"find {STATE} ! -user foreglance"


def drives_by_driver(unit):
    rows = json.loads(unit.run("vehicle-agent driver --json"))
    return {row["driver"]: row["drives"] for row in rows}


def test_root_and_the_services_user_can_change_the_driver_and_nobody_else(unit):
    agent = unit.service("MainPID")
    unit.run("vehicle-agent driver ann")
    unit.run("runuser -u foreglance -- vehicle-agent driver -- bob")  # as a badge reader does
    status, output = unit.attempt("runuser -u nobody -- vehicle-agent driver eve")
    assert status == 1 and "sudo" in output, output
    unit.run("vehicle-agent driver default")
    drives = drives_by_driver(unit)
    assert (drives["ann"], drives["bob"], "eve" in drives) == (1, 1, False)
    assert unit.service("MainPID") == agent
    assert unit.run(NOT_THE_SERVICES) == ""


def test_a_driver_at_the_wheel_is_exported_and_erased_while_the_agent_runs(unit):
    unit.run("systemctl stop foreglance-agent; vehicle-agent driver carla")
    assert unit.run(NOT_THE_SERVICES) == ""
    unit.run("systemctl start foreglance-agent")
    unit.wait_for(lambda state: state["prediction"] and state["prediction"]["t"] > 2)
    agent, others = unit.service("MainPID"), drives_by_driver(unit)
    assert others.pop("carla") == 1

    unit.run("vehicle-agent export --out /root/carla.zip")
    assert "ticks.csv" in unit.run("busybox unzip -l /root/carla.zip; rm /root/carla.zip")
    assert "1 drives" in unit.run("vehicle-agent erase --driver carla", within_s=120)
    assert unit.attempt(f"grep -rl carla {STATE} || find {STATE} | grep carla") == (1, "")
    assert drives_by_driver(unit) == others | {"default": others["default"] + 1}
    unit.wait_until_healthy()
    assert unit.service("MainPID") == agent
