import shutil
import subprocess
from pathlib import Path

import pytest

import firmware_configs
from tests.support.programs import require
from vehicle_agent.live.config import load_config
from vehicle_agent.sensors.can.decoder import Decoder

FIRMWARE = Path(firmware_configs.__file__).parent


@pytest.mark.parametrize(
    "path", sorted(FIRMWARE.glob("cameras/*.toml")), ids=lambda path: path.stem
)
def test_every_camera_profile_loads(path):
    assert load_config(path).cabin.fps >= 25


@pytest.mark.parametrize("path", sorted(FIRMWARE.glob("systemd/*")), ids=lambda path: path.stem)
def test_systemd_accepts_the_units_and_would_notice_a_misspelt_key(path, tmp_path):
    def verify(text):
        (tmp_path / path.name).write_text(
            text.replace("/opt/foreglance/current/bin/", "/bin/true ")
        )
        command = [
            require("systemd-analyze"),
            "verify",
            "--recursive-errors=no",
            tmp_path / path.name,
        ]
        return subprocess.run(command, capture_output=True, text=True)

    assert verify(path.read_text()).returncode == 0
    assert verify(path.read_text().replace("NoNewPrivileges", "NoNewPriviledges")).returncode


def test_a_dry_run_changes_nothing(image):
    before = sorted(image.root.rglob("*"))
    result = image.install("--dry-run", "--vehicle", "obd2")
    assert (result.returncode, sorted(image.root.rglob("*"))) == (0, before)
    assert "--system-site-packages" in result.stdout


def test_an_upgrade_keeps_settings_and_state_and_a_failed_one_changes_nothing(image):
    options = "--driver-side", "Right", "--vehicle", "j1939", "--camera", "usb"
    assert image.install(*options).returncode == 0
    assert "nvpmodel -m 2" in image.calls.read_text()
    first, config = image.version, image.root / "etc/foreglance/agent.toml"
    settings = load_config(config)
    assert (settings.can.profile.wheelbase_m, settings.driver_side) == (4, "right")
    (image.root / "var/lib/foreglance/clips").touch()

    for failure in ("DOCTOR_STATUS", "PIP_STATUS", "START_STATUS"):
        assert image.install(**{failure: "1"}, OLD=str(first)).returncode == 1
        assert list(first.parent.iterdir()) == [image.version] == [first]
        assert image.calls.read_text().endswith("systemctl start foreglance-agent\n")

    result = image.install("--camera", "csi-imx477")
    assert result.returncode == 0 and "edit it to change the camera" in result.stderr
    assert image.version != first
    assert load_config(config) == settings
    assert (image.root / "var/lib/foreglance/clips").exists()


def test_the_distraction_model_is_fetched_unless_declined_and_is_not_needed(image):
    result = image.install("--driver-side", "left", DOWNLOAD_STATUS="1")
    assert result.returncode == 0 and "without the distraction model" in result.stderr
    assert image.install("--no-distraction").returncode == 0
    assert "--distraction" not in image.calls.read_text()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("", "left or right"),
        ("--driver-side lhd", "left or right"),
        ("--driver-side=left --camera=webcam", "csi-imx477 usb"),
        ("--driver-side left --vehicle Toyota", "give --dbc"),
        ("--driver-side left --dbc car.dbc", "needs --vehicle"),
    ],
)
def test_a_first_install_with_wrong_options_says_so_before_it_begins(image, options, remedy):
    result = image.install(*options.split())
    assert result.returncode == 1 and remedy in result.stderr
    assert not (image.root / "opt").exists()


@pytest.mark.parametrize("before", [b"", b'driver_side = "auto"\r\n'])
def test_an_upgrade_can_set_the_drivers_side(image, before):
    config = image.root / "etc/foreglance/agent.toml"
    config.parent.mkdir()
    config.write_bytes(b"\xef\xbb\xbf" + before + b'[cabin]\r\nsource = "csi:1"\r\n')
    assert image.install("--driver-side", "left").returncode == 0
    assert (load_config(config).driver_side, load_config(config).cabin.source) == ("left", "csi:1")


@pytest.mark.parametrize(
    ("l4t", "revision", "expected"),
    [(36, 4, "l4t-36.txt"), (39, 2, "l4t-39.txt"), (36, 3, "6.1 or later"), (40, 1, "is new")],
)
def test_the_package_set_follows_jetson_linux(image, l4t, revision, expected):
    (image.root / "etc/nv_tegra_release").write_text(f"# R{l4t} (release), REVISION: {revision}.0")
    result = image.install("--dry-run")
    assert expected in result.stdout + result.stderr
    assert (result.returncode == 0) == expected.endswith(".txt")


@pytest.mark.parametrize(
    ("alerts", "chip", "written"),
    [
        ("gpio_line = 144  # pin 7", "tegra234", ["busybox devmem 0x2448030 w 0x100a"]),
        ("# gpio_line = 144", "tegra234", []),
        ("gpio_line = 144\ngpio_chip = '/dev/gpiochip1'", "tegra234", []),
        ("gpio_line = 144", "tegra264", []),
    ],
)
def test_only_a_known_pin_that_is_in_use_is_made_an_output(image, tmp_path, alerts, chip, written):
    (tmp_path / "agent.toml").write_text(f"[alerts]\r\n{alerts}\r\n")
    (tmp_path / "compatible").write_text(f"nvidia,p3767-0000\0nvidia,{chip}\0")
    assert image.run("gpio-up.sh", tmp_path / "agent.toml", tmp_path / "compatible").returncode == 0
    assert image.calls.read_text().splitlines()[1:] == written


def test_can_fd_comes_up_with_its_data_bit_rate(image):
    assert image.run("can-up.sh", CAN_DATA_BITRATE="2000000").returncode == 0
    assert "bitrate 500000 dbitrate 2000000 fd on listen-only on" in image.calls.read_text()


@pytest.mark.parametrize("board", sorted(FIRMWARE.glob("boards/*.env")), ids=lambda path: path.stem)
@pytest.mark.parametrize(("setting", "mode"), [("", "on"), ("0", "on"), ("off", "off")])
def test_can_comes_up_listen_only_unless_told_otherwise(image, board, setting, mode):
    pairs = (line.split("=", 1) for line in board.read_text().splitlines() if line[0] != "#")
    assert (
        image.run(
            "can-up.sh", **{k: v.strip('"') for k, v in pairs}, CAN_LISTEN_ONLY=setting
        ).returncode
        == 0
    )
    assert f"bitrate 500000 listen-only {mode}" in image.calls.read_text()
    assert "busybox devmem 0x0c303018 w" in image.calls.read_text()


def test_a_fitters_own_profile_brings_its_dbc_along(image, tmp_path):
    car = tmp_path / "Mon véhicule"
    car.mkdir()
    shutil.copy(FIRMWARE / "vehicles/synthetic.dbc", car / "_speed part.dbc")
    (car / "my car.dbc").write_bytes(b'CM_ "IMPORT _speed part.dbc";\r\n')
    (car / "car.toml").write_bytes(b'dbc = "my car.dbc"\r\n[signals]\r\nspeed = "CAR.SPEED"\r\n')
    options = "--driver-side", "left", "--camera", "usb", "--vehicle", car / "car.toml"
    assert image.install(*options).returncode == 0
    shutil.rmtree(car)
    profile = load_config(image.root / "etc/foreglance/agent.toml").can.profile
    assert Decoder(profile).fields == ["speed_kmh"]
