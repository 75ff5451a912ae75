"""The emulated unit: QEMU, and a shell in it.

Its clock counts instructions, a billion to the second. So the watchdog, the camera's timeouts and
every wait here hold however slow or busy the host is.
"""

import json
import select
import signal
import subprocess

from tests.emulated import image

INSTALL = "/srv/foreglance/firmware_configs/install.sh --board emulated --no-distraction"
# Searching frames for a face is most of the emulator's work, so the checks get one a second.
SLOW_CAMERA = "gst:v4l2src ! video/x-raw,width=320,height=180,framerate=1/1"
HUNG_AFTER_S = 3600  # of the host's time, for one command


class Machine:
    def __init__(self, disk):
        self.disk, self._qemu = disk, None

    def boot(self, cores=4):
        boot = image.debian() / "boot"
        # All cores but one stay offline, as some do in a Jetson's lower power modes.
        kernel_options = "root=/dev/vda console=ttyAMA0 quiet maxcpus=1 mitigations=off"
        options = [
            *("-M", "virt", "-cpu", "cortex-a76", "-smp", str(cores)),
            *("-m", "2G", "-icount", "shift=0"),
            *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
            *("-kernel", next(boot.glob("vmlinuz-*")), "-initrd", next(boot.glob("initrd.img-*"))),
            *("-append", kernel_options, "-serial", f"file:{image.CACHE / 'console.log'}"),
            *("-drive", f"file={self.disk},format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "virtio-blk-device,drive=disk", "-device", "virtio-serial-device"),
            *("-chardev", "stdio,id=control"),
            *("-device", "virtserialport,chardev=control,name=control"),
        ]
        self._qemu = subprocess.Popen(
            ["qemu-system-aarch64", *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._answer() == "ready"

    def cut_power(self):
        """Whatever the guest has not written to its disk is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.communicate()
            self._qemu = None

    def copy_disk(self, to):
        self.run("sync")
        self._qemu.send_signal(signal.SIGSTOP)
        image.run("cp", "--sparse=always", self.disk, to)
        self._qemu.send_signal(signal.SIGCONT)

    def attempt(self, command, within_s=60):
        """A shell command's exit status and output. It runs as root."""
        self._qemu.stdin.write(json.dumps([command, within_s]).encode() + b"\n")
        self._qemu.stdin.flush()
        status, output = self._answer()
        return status, output.strip()

    def run(self, command, within_s=60):
        status, output = self.attempt(command, within_s)
        assert status == 0, f"{command}\n{output}"
        return output

    def slow_the_camera(self):
        self.run(f"sed -i 's|/dev/video0|{SLOW_CAMERA}|' /etc/foreglance/agent.toml")
        self.run("systemctl restart foreglance-agent")

    def service(self, setting):
        return self.run(f"systemctl show --value --property={setting} foreglance-agent")

    def wait_for(self, condition, within_s=60):
        """Until the live page's state meets a condition. Returns that state."""
        state = None
        for _ in range(within_s):
            status, page = self.attempt("busybox wget -qO- 127.0.0.1:8470/state.json")
            if status == 0 and condition(state := json.loads(page)):
                return state
            self.run("sleep 1")
        raise AssertionError(f"the condition never held: {state}\n{self.journal()}")

    def wait_until_healthy(self):
        def healthy(state):
            devices_work = not {"cabin_camera", "can_bus", "recording"} & set(state["faults"])
            return devices_work and state["prediction"] and state["prediction"]["speed_kmh"]

        return self.wait_for(healthy)

    def journal(self):
        return self.run("journalctl --no-pager --lines=60 --unit='foreglance-*'")

    def _answer(self):
        assert select.select([self._qemu.stdout], [], [], HUNG_AFTER_S)[0], "the machine hangs"
        line = self._qemu.stdout.readline()
        assert line, f"the machine stopped; see {image.CACHE / 'console.log'}"
        return json.loads(line)
