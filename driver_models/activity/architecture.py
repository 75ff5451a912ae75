"""What an activity network is, apart from the network so that a manifest loads without torch."""

from typing import Annotated, Literal

from pydantic import Field

from driver_models.datasets.activities import MOST_CLASSES, SAFE_WORDS, Risk
from driver_models.datasets.activities import risk as usual_risk
from driver_models.datasets.images import BACKBONE_SIZE, FROZEN_SIZE, VEHICLE_SIZE
from driver_models.pretrained import FROZEN_BACKBONES
from foreglance.documents import Document

ClassName = Annotated[str, Field(pattern=r"^\w{1,64}$")]
STEM, WIDTHS = 16, (32, 64, 128)  # channels
CUT_SHAPE, CUT_TOP = (4, 5, 24), 6.0  # rows, columns and channels, each from 0 to the top
STUDENT_CUT_SHAPE = (4, 5, 96)


class ActivityArchitecture(Document):
    classes: tuple[ClassName, ...] = Field(min_length=2, max_length=MOST_CLASSES)
    depth: Literal[8, 56] = 8
    server: bool = False  # the server's ResNet-56 follows the cut, in place of the vehicle's head
    paper_cut: bool = False  # after the first convolution; for simulation only
    backbone: str | None = None  # frozen ones or a timm model, in place of the ResNet
    trunk: Literal["mobilenetv3-small"] | None = None  # the student's, which sees the driver's crop
    risks: dict[ClassName, Risk] | None = None  # None in bundles made before risks were recorded

    def risk(self, name: str) -> Risk:
        if self.risks is not None:
            return self.risks.get(name, "serious")
        # Those bundles put first whichever class had a word for safe driving in its name.
        words = set(name.split("_"))
        safe = name == self.classes[0] and words & SAFE_WORDS and not words & {"not", "non"}
        return "none" if safe else usual_risk(name)

    @property
    def trains_on_board(self) -> bool:
        return self.depth == 8 and not (self.paper_cut or self.backbone)

    @property
    def size(self) -> tuple[int, int]:
        return size_for(self.backbone)

    @property
    def frozen(self) -> bool:
        return self.backbone in FROZEN_BACKBONES


def size_for(backbone: str | None) -> tuple[int, int]:
    if backbone in FROZEN_BACKBONES:
        return FROZEN_SIZE
    return BACKBONE_SIZE if backbone else VEHICLE_SIZE
