import csv
import io
import json
import shutil
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from cloud_aggregator.cli import app
from driver_models.activity.bundle import ActivityBundle
from driver_models.activity.classifier import Classifier
from driver_models.datasets.activities import ai_city_id, in_order, risk, title
from driver_models.datasets.image_folders import read_images
from driver_models.datasets.image_store import ImageStore
from driver_models.datasets.images import hold_out
from foreglance.errors import InputError
from tests.support.programs import aggregator, json_lines, printed_by

RAMP = np.broadcast_to(np.linspace(0, 255, 160, dtype=np.uint8)[:, None], (120, 160, 3))


def save(folder, name, image=None, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(RAMP)).save(folder / name, **options)
    return folder / name


def test_odd_images_give_the_plain_ones_pixels_or_are_named(tmp_path, caplog):
    plain, turned = Image.fromarray(RAMP), Image.Exif()
    turned[0x0112] = 6
    save(tmp_path, "Safe driving/plain.JPG", format="JPEG")
    save(tmp_path, "Safe driving/grey.png", plain.convert("L"))
    save(tmp_path, "phone/deep.png", Image.fromarray(RAMP[..., 0].astype(np.uint16) * 16))
    save(tmp_path, "phone/alpha.png", plain.convert("RGBA").resize((1001, 333)))
    save(tmp_path, "phone/tagged.jpg", plain.rotate(90, expand=True), exif=turned)
    save(tmp_path, "phone/untagged.jpg", plain.rotate(90, expand=True))
    save(tmp_path, "phone/tiny.png", plain.resize((4, 3)))
    save(tmp_path, "stray.jpg")
    cut = save(tmp_path, "phone/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-300])
    (tmp_path / "phone/text.jpg").write_text("no picture")
    (tmp_path / "phone/._plain.jpg").write_text("a Mac's own")
    images = read_images(tmp_path, (80, 60))
    assert images.classes == ("safe_driving", "phone")
    assert len(images) == 5
    assert np.abs(images.pixels - images.pixels.mean(axis=0)).max() < 5
    for name in ("untagged", "tiny", "stray", "cut", "text"):
        assert f"{name}." in caplog.text
    assert "._" not in caplog.text


def test_state_farms_zip_and_folder_read_alike_and_a_disputed_label_is_left_out(tmp_path, caplog):
    for name in ("train/c0/a.jpg", "train/c1/b.jpg", "train/c1/c.jpg", "test/d.jpg"):
        save(tmp_path / "set/imgs", name)
    rows = "List\r\nSubject;ClassName;IMG\r\np1;c0;a.jpg\r\n\r\np2;C1;b.jpg\r\np2;c0;c.jpg\r\n"
    (tmp_path / "set/driver_imgs_list.csv").write_text(rows, encoding="utf-8-sig")
    shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    for source in ("set", "set.zip"):
        images = read_images(tmp_path / source, (80, 60))
        assert list(zip(images.names, images.subjects, strict=True)) == [
            ("a.jpg", "p1"),
            ("b.jpg", "p2"),
        ]
        assert not images.sources[0].commercial_use
    assert "c.jpg: driver_imgs_list.csv gives it another class" in caplog.text


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("train/safe/a.jpg val/safe/b.jpg", "several sets"),
        ("safe/ann/a.jpg phone/ann/b.jpg", "within"),
    ],
)
def test_a_layout_that_would_mislabel_or_leak_is_refused(tmp_path, names, cause):
    for name in names.split():
        save(tmp_path, name)
    with pytest.raises(InputError, match=cause):
        read_images(tmp_path, (80, 60))


def test_real_full_size_images_shrink_to_the_small_ones(data):
    full, small = (
        read_images(data / f"statefarm_{n}.zip", (80, 60)) for n in ("640x480_sample", "80x60")
    )
    assert (len(small), len(set(small.subjects))) == (18541, 21)
    same = small.pixels[list(small.names).index(full.names[0])]
    assert np.abs(same.astype(int) - full.pixels[0]).mean() < 8
    training, tests = hold_out(small, 0.2, 0)
    assert not set(training.subjects) & set(tests["unseen subjects"].subjects)
    assert not set(training.names) & set(tests["random split"].names)


def test_a_classs_name_says_what_it_means():
    assert [
        (title(name), risk(name), ai_city_id(name))
        for name in ("c0", "c3", "12_talking_to_passenger")
    ] == [
        ("Normal driving", "none", 0),
        ("Texting left", "serious", 6),
        ("Talking to passenger", "mild", 12),
    ]
    unknown = "unsafe", "not_safe", "talking_on_cellphone", "head_down_asleep", "normal_phone_use"
    assert {risk(name) for name in unknown} == {"serious"}
    assert in_order(["drinking", "safe"]) == ("safe", "drinking")


def test_training_learns_and_evaluation_numbers_classes_by_the_model(rendered, tmp_path):
    assert ActivityBundle.load(rendered / "model").manifest.scores["random split"].accuracy > 0.9
    shutil.copytree(rendered / "images/texting_right", tmp_path / "set/Texting right")
    evaluate = "evaluate", tmp_path / "set", "--model", rendered / "model"
    (row,) = json.loads(aggregator(*evaluate, "--json", "--predictions", tmp_path / "each").stdout)
    answers = json_lines(tmp_path / "each")
    assert (
        row["accuracy"]
        == np.mean([a["predicted"] == a["label"] == "texting_right" for a in answers])
        > 0.7
    )
    save(tmp_path, "set/drinkin/a.jpg")
    assert "did you mean drinking" in aggregator(*evaluate, succeeds=False).stderr


def test_a_units_store_takes_a_picture_once_and_refuses_too_many(rendered, tmp_path, monkeypatch):
    images, store = read_images(rendered / "images", (80, 60)), ImageStore(tmp_path / "images")
    assert [store.add(images[np.arange(count)]) for count in (50, 50, 75)] == [50, 0, 25]
    assert store.census() == (75, 60)
    monkeypatch.setattr("driver_models.datasets.image_store.MAX_CLIPS", 100)
    with pytest.raises(InputError, match="at most 100"):
        store.add(images)
    assert np.array_equal(store.read().pixels, images.pixels[:75])


def test_large_pictures_train_on_pretrained_backbones_by_default(data, tmp_path):
    """Three drivers teach it safe driving and calling, and it is tested on three others."""
    with zipfile.ZipFile(data / "statefarm_640x480_sample.zip") as archive:
        rows = csv.DictReader(io.TextIOWrapper(archive.open("driver_imgs_list.csv")))
        rows = [row for row in rows if row["classname"] in ("c0", "c2")]
        subjects = sorted({row["subject"] for row in rows})[:6]
        for row in (row for row in rows if row["subject"] in subjects):
            name = f"{row['classname']}/{row['img']}"
            part = "seen" if row["subject"] in subjects[:3] else "unseen"
            save(tmp_path / part, name, Image.open(archive.open(f"imgs/train/{name}")))
    aggregator("train", tmp_path / "seen", "--out", tmp_path / "model")
    bundle = ActivityBundle.load(tmp_path / "model")
    assert bundle.manifest.architecture.backbone == "dinov2+siglip2"
    classify = Classifier(bundle)
    unseen = read_images(tmp_path / "unseen", classify.size)
    assert classify.over(unseen).argmax(axis=1).tolist() == unseen.labels.tolist()


class TimmFeatures(torch.nn.Conv2d):
    """What `timm.create_model(features_only=True)` gives. timm itself needs a torchvision, and
    PyPI's does not load beside a CPU build of torch."""

    def __init__(self, name, pretrained, **options):
        assert (name, pretrained) == ("hf-hub:timm/resnet18.a1_in1k", True)
        assert options == {"features_only": True, "out_indices": (-1,)}
        super().__init__(3, 8, 32, 32)
        self.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.25,) * 3}
        self.feature_info = SimpleNamespace(channels=lambda: [8])

    def forward(self, pictures):
        return [super().forward(pictures)]


def test_a_timm_backbone_is_fine_tuned_and_distilled(rendered, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=TimmFeatures))
    for path in rendered.glob("images/*/0_00[0-3]*.jpg"):
        save(tmp_path / "set", f"{path.parent.name}/{path.name}", Image.open(path))
    train = "train", tmp_path / "set", "--backbone=timm/resnet18.a1_in1k", "--epochs=1"
    printed_by(app, *train, "--out", tmp_path / "large")
    printed_by(app, *train, "--out", tmp_path / "small", "--distil")
    large, small = (ActivityBundle.load(tmp_path / name) for name in ("large", "small"))
    assert large.manifest.architecture.backbone
    assert small.manifest.architecture.trains_on_board
    assert small.manifest.training_data == large.manifest.training_data
