"""Commands that change a unit's state, as a fitter types them."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from driver_models.activity.architecture import ActivityArchitecture
from driver_models.activity.network import ActivityNetwork
from driver_models.activity.packaging import to_bundle
from driver_models.provenance import FLEET_IMAGES
from vehicle_agent.cli import app

CONFIG = 'state_dir = "state"\n[cabin]\nsource = "csi:0"\n'


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_images_imported_under_sudo_belong_to_the_service():
    classes = "safe", "drinking", "phoning", "texting"
    model = to_bundle(ActivityNetwork(ActivityArchitecture(classes=classes)), (FLEET_IMAGES,))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "state").mkdir(0o700)
        shutil.chown(folder / "state", "nobody")
        model.save(folder / "model")
        (folder / "agent.toml").write_text(CONFIG + '[activity]\nmodel = "model"\n')
        for shade, label in enumerate(classes):
            (folder / "images" / label).mkdir(parents=True)
            Image.new("L", (80, 60), 50 * shade).save(folder / "images" / label / "1.png")
        result = run("import-images", folder / "images", "--config", folder / "agent.toml")
        assert "Added 4 images" in result.stdout, result.exception
        assert {path.owner() for path in folder.glob("state/**/*")} == {"nobody"}


def test_rollback_takes_the_configuration_before_or_after_its_name(tmp_path):
    (config := tmp_path / "agent.toml").write_text(CONFIG)
    for words in (("--config", config, "rollback"), ("rollback", "--config", config)):
        assert str(tmp_path / "state") in str(run("models", *words).exception)
