"""One machine serves every check, and each check leaves it working."""

import os
import shutil
import sys

import pytest

from tests.emulated import image
from tests.emulated.machine import INSTALL, Machine

FIRST_INSTALL = f"{INSTALL} --driver-side right --vehicle synthetic --camera emulated"


@pytest.fixture(scope="session")
def machine():
    missing = [
        name for name in ("qemu-system-aarch64", "mmdebstrap", "mke2fs") if not shutil.which(name)
    ]
    if missing or os.geteuid() or sys.version_info[:2] != (3, 11):
        pytest.exit("The emulated unit needs root, Python 3.11 and QEMU; see CONTRIBUTING.md.", 1)
    machine = Machine(image.CACHE / "disk.img")
    yield machine
    machine.cut_power()
    machine.disk.unlink(missing_ok=True)


@pytest.fixture(scope="session")
def first_install(machine):
    """The installer's output and journal. Its disk is kept, for checks that are run alone."""
    image.make_disk(machine.disk)
    machine.boot()
    output = machine.run(f"{FIRST_INSTALL} --face-networks /srv/face", within_s=300)
    machine.wait_until_healthy()
    machine.slow_the_camera()
    journal = machine.journal()
    for old in image.CACHE.glob("installed-*"):
        old.unlink()
    machine.copy_disk(draft := image.CACHE / "installed-draft")
    draft.rename(image.CACHE / f"installed-{image.version()}")
    return output, journal


@pytest.fixture(scope="session")
def installed(machine, request):
    kept = image.CACHE / f"installed-{image.version()}"
    installs = any("first_install" in item.fixturenames for item in request.session.items)
    if installs or not kept.exists():
        request.getfixturevalue("first_install")
    else:
        image.run("cp", "--sparse=always", kept, machine.disk)
        machine.boot()
    return machine


@pytest.fixture
def unit(installed):
    installed.wait_until_healthy()
    return installed
