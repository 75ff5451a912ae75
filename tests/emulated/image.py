"""Makes the emulated unit's disk: Debian, Python packages, the files in guest/ and this checkout.

The first two are cached. Unpacking and compiling packages is done here, as it takes an emulated
processor many minutes.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path
from uv import find_uv_bin

from vehicle_agent.perception.face_networks import default_folder, prepare_face_graphs

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
CACHE = Path(os.environ.get("FOREGLANCE_EMULATOR") or user_cache_path("foreglance-emulated"))
PACKAGE_SET = CHECKOUT / "firmware_configs/jetpack/l4t-36.txt"
VERSION_0_1 = "3d93fcae10f62c3a98ae1f228be2f4b1bd1e2720"
SYSTEM_OPENCV = "opencv-python-headless==4.8.1.78"  # JetPack 6's version, and built for NumPy 1
NVIDIA_PACKAGES = ("nvidia-l4t-dla-compiler", "nvidia-l4t-gstreamer", "python3-libnvinfer")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def digest(paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def cached(kind, key, make):
    path = CACHE / f"{kind}-{key}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        for old in CACHE.glob(f"{kind}-*"):
            shutil.rmtree(old)
        make(draft := CACHE / f"{kind}-draft")
        draft.rename(path)
    return path


def debian():
    script = HERE / "debian.sh"
    return cached("debian", digest([script]), lambda folder: run(script, folder))


def python_packages():
    import tomllib

    def install(folder):
        target = ["--target", folder, "--python-platform", "aarch64-manylinux_2_35"]
        options = ["--python", sys.executable, "--compile-bytecode", "--only-binary", ":all:"]
        run(find_uv_bin(), "pip", "install", *target, *options, "-r", PACKAGE_SET, *wanted)

    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["maps"], *extras["gpio"]]
    wanted += ["hatchling", SYSTEM_OPENCV]
    key = hashlib.sha256(repr(wanted).encode() + PACKAGE_SET.read_bytes()).hexdigest()[:12]
    return cached("packages", key, install)


def checkout_files():
    unused = [f":!{name}" for name in ("tests", "docs", "benchmarks", "CHANGELOG.md")]
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *unused]
    names = run(*command, cwd=CHECKOUT, capture_output=True, text=True).stdout.split("\0")
    return sorted(CHECKOUT / name for name in names if (CHECKOUT / name).is_file())


def version():
    """Changes with anything that goes on the disk."""
    guest = sorted(path for path in (HERE / "guest").rglob("*") if path.is_file())
    return digest([*checkout_files(), *guest, HERE / "debian.sh", Path(__file__)])


def make_disk(disk, old_commit=None):
    layers = debian(), python_packages()
    prepare_face_graphs(default_folder())
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        root = Path(scratch, "root")
        run("cp", "--archive", "--link", layers[0], root)
        site = root / "usr/local/lib/python3.11/dist-packages"
        run("cp", "--archive", "--link", "--no-target-directory", layers[1], site)
        # Replaced, not written to: the files there are links to the cache's.
        run("cp", "-r", "--remove-destination", "--no-target-directory", HERE / "guest", root)
        for service in ("car.service", "control.service"):
            link = root / "etc/systemd/system/multi-user.target.wants" / service
            link.symlink_to(f"../{service}")
        for path in checkout_files():
            copy = root / "srv/foreglance" / path.relative_to(CHECKOUT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        if old_commit:
            shutil.copytree(HERE / "guest/srv/foreglance", root / "srv/old")
            archive = run("git", "archive", old_commit, cwd=CHECKOUT, capture_output=True).stdout
            run("tar", "--extract", "--directory", root / "srv/old", input=archive)
        shutil.copytree(default_folder(), root / "srv/face")
        _make_repository(root / "srv/nvidia")
        disk.unlink(missing_ok=True)
        run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", root, disk, "4G")


def _make_repository(folder):
    """Empty packages with NVIDIA's names, for the installer's real apt to find."""
    index = ""
    for name in NVIDIA_PACKAGES:
        control = f"Package: {name}\nVersion: 0\nArchitecture: all\n"
        control += "Maintainer: Foreglance\nDescription: empty stand-in\n"
        (folder / name / "DEBIAN").mkdir(parents=True)
        (folder / name / "DEBIAN/control").write_text(control)
        run("dpkg-deb", "--build", folder / name, capture_output=True)
        content = (folder / f"{name}.deb").read_bytes()
        index += f"{control}Filename: ./{name}.deb\nSize: {len(content)}\n"
        index += f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n"
    (folder / "Packages").write_text(index)
