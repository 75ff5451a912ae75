"""The `[distraction]` section, and the classes that the general model knows by description.

A class's score is the cosine between a picture and the nearest of its `looks_like`, less that of
the nearest of its `unlike`. It is seen when its score is over its limit.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, field_validator

from driver_models.datasets.activities import MOST_CLASSES, Risk, class_name, risk
from fleet_link.messages import MAX_CLIPS
from foreglance.documents import Document, read_toml

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda typed: [typed] if isinstance(typed, str) else typed),
    Field(min_length=1, max_length=8),
]


def _driver(*doing: str) -> tuple[str, ...]:
    return tuple(f"a driver {each}" for each in doing)


# A hand at the face is the usual false positive, so ordinary driving includes one.
ORDINARY = _driver(
    "sitting in a car",
    "looking at the road",
    "looking in the mirror",
    "covering their mouth with a hand",
)


class DescribedClass(Document):
    looks_like: Texts
    unlike: Texts = ORDINARY
    limit: float = Field(default=0.025, ge=-0.1, le=0.2)
    risk: Risk = "mild"  # serious warns, mild is a notice, and none turns the class off


_NOT_A_YAWN = ORDINARY + _driver("yawning")
BUILT_IN = {
    "phoning": DescribedClass(
        looks_like=_driver("talking on the phone", "holding a phone to the ear"),
        limit=0.0,
        risk="serious",
    ),
    "texting": DescribedClass(
        looks_like=_driver("texting on a phone", "holding a smartphone in one hand and texting"),
        limit=-0.003,
        risk="serious",
    ),
    "drinking": DescribedClass(
        looks_like=_driver("drinking from a bottle", "drinking from a cup"),
        limit=0.01,
        risk="serious",
    ),
    # These two have not been measured on pictures that show them, so they stay notices.
    "eating": DescribedClass(looks_like=_driver("eating food"), unlike=_NOT_A_YAWN),
    "smoking": DescribedClass(looks_like=_driver("smoking a cigarette"), unlike=_NOT_A_YAWN),
}
HAND_LOW = DescribedClass(looks_like=_driver("holding something in their lap"), limit=0.012)


class DistractionSettings(Document):
    general_model: bool = True  # use it, if it has been fetched
    keep_images: bool = False  # of the driver, for the small network to learn from
    most_images: int = Field(default=1000, ge=100, le=MAX_CLIPS)
    classes: dict[str, DescribedClass] = Field(default={}, max_length=MOST_CLASSES // 2)

    @field_validator("classes", mode="before")
    @classmethod
    def _named(cls, typed: Any) -> Any:
        """A built-in class's table need hold only what changes."""
        if not isinstance(typed, dict):
            return typed
        classes = {}
        for text, table in typed.items():
            name = class_name(text)
            if not name or risk(name) == "none":
                raise ValueError(f"{text!r} cannot be the name of a distraction")
            if name in classes:
                raise ValueError(f"two classes are called {name}")
            known = name in BUILT_IN and isinstance(table, dict)
            classes[name] = BUILT_IN[name].model_dump() | table if known else table
        return classes

    @property
    def watched(self) -> dict[str, DescribedClass]:
        return {n: each for n, each in (BUILT_IN | self.classes).items() if each.risk != "none"}


class _AnyConfig(Document):
    model_config = ConfigDict(extra="ignore")
    distraction: DistractionSettings | None = None


def read_distraction(path: Path) -> DistractionSettings | None:
    """The section alone, from a unit's configuration or from a file of its own."""
    return read_toml(path, _AnyConfig, "configuration file").distraction
