"""Says what the driver is doing, five times a second, by the general model and a trained one."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from math import inf

from driver_models.activity.bundle import ActivityBundle, require_safe_class
from driver_models.activity.classifier import Classifier
from driver_models.features.observations import Floats
from foreglance_export.runner import Loader, load_on_cpu
from vehicle_agent.distraction.crop import DriverCrop, Head
from vehicle_agent.distraction.general import SIDE, GeneralModel, Sighting
from vehicle_agent.distraction.pace import Pace
from vehicle_agent.distraction.takeover import SURE, Takeover
from vehicle_agent.perception.mesh import Mesh
from vehicle_agent.sensors.picture import Picture, Pixels, Region
from vehicle_agent.tick import UNSURE

EVERY_S = 0.19  # five a second at 25 or 30 frames a second
LIKELY = 0.5
_BLANK = 3.0  # a standard deviation of brightness; a covered lens would still get some class
_GLIMPSE_SIDE = 160
_NOTHING_SEEN = Sighting(UNSURE, "none", sure=False)


class ActivityReader:
    """One thread may show it frames and take its answers while another reads them."""

    def __init__(
        self,
        bundle: ActivityBundle | None = None,
        load: Loader = load_on_cpu,
        general: GeneralModel | None = None,
    ) -> None:
        self.general = general
        self.pace, self.crop = Pace(), DriverCrop()
        self.takeover = Takeover()
        self.on_label: Callable[[float, Pixels, str], None] | None = None  # of a sure answer
        self.general_cost_s = self.trained_cost_s = 0.0  # processor time for the latest picture
        self._shown_at = -inf
        self._frame: deque[tuple[float, Picture, Mesh | None, Sequence[Region]]] = deque(maxlen=1)
        self._answer: deque[Sighting] = deque(maxlen=1)
        self.install(bundle, load)

    def install(self, bundle: ActivityBundle | None, load: Loader = load_on_cpu) -> None:
        if bundle:
            require_safe_class(bundle)
        self.classifier = Classifier(bundle, load) if bundle else None

    def show(
        self,
        t: float,
        picture: Picture,
        driver: Mesh | None = None,
        passengers: Sequence[Region] = (),
    ) -> None:
        if t >= self._shown_at + EVERY_S:
            self._shown_at = t
            self._frame.append((t, picture, driver, passengers))

    def read(self) -> bool:
        """Works on the latest frame that it was shown. False if there was nothing to do."""
        general, classifier = self.general, self.classifier
        if not (self._frame and (general or classifier)):
            return False
        t, picture, driver, passengers = self._frame.pop()
        face = head_of(driver) if driver else None
        self.crop.follow(t, picture, face, passengers)
        glimpse = self.crop.cut(picture, _GLIMPSE_SIDE)
        answer = self._classify(classifier, picture, glimpse) if classifier else _NOTHING_SEEN
        if general:
            student = classifier if classifier and classifier.sees_crop else None
            described = self._describe(general, t, picture, glimpse, student, answer)
            if student or described.risk == "serious" or answer.risk == "none":
                answer = described
        self._answer.append(answer)
        return True

    def take(self) -> Sighting | None:
        return self._answer.pop() if self._answer else None

    def evidence(self, picture: Picture, name: str, side: int) -> tuple[Pixels, Floats | None]:
        """What the model that knows this class saw, and its class activation map if it has one."""
        classifier = self.classifier
        if classifier and name in classifier.classes and not classifier.sees_crop:
            maps = classifier.maps(_whole(classifier, picture))
            return picture.scaled(side), maps[classifier.classes.index(name)] - maps.mean(axis=0)
        return self.crop.cut(picture, side), None

    def _classify(self, classifier: Classifier, picture: Picture, glimpse: Pixels) -> Sighting:
        started = time.thread_time()
        rgb = glimpse if classifier.sees_crop else _whole(classifier, picture)
        probabilities = classifier(rgb)
        self.trained_cost_s = time.thread_time() - started
        if probabilities.max() < LIKELY or _is_blank(rgb):
            return _NOTHING_SEEN
        name = classifier.classes[probabilities.argmax()]
        risk = classifier.bundle.manifest.architecture.risk(name)
        return Sighting(name, risk, sure=bool(probabilities.max() >= SURE))

    def _describe(
        self,
        general: GeneralModel,
        t: float,
        picture: Picture,
        glimpse: Pixels,
        student: Classifier | None,
        said: Sighting,
    ) -> Sighting:
        """The general model's answer, which is its last one unless it is time to ask."""
        if _is_blank(glimpse):
            return _NOTHING_SEEN
        last = self.pace.latest
        vouched = student is not None and self.takeover.vouches(t, student, said, last)
        if last and not self.pace.due(t, glimpse, vouched):
            return last
        started = time.thread_time()
        embedding = general.embed(self.crop.cut(picture, 2 * SIDE))
        self.general_cost_s = time.thread_time() - started
        answer = general.judge(embedding, last.name if last else None)
        self.pace.answered(t, glimpse, answer)
        self.takeover.audit(t, said, answer)
        if self.on_label and answer.sure and self.crop.has_driver:
            self.on_label(t, glimpse, answer.name)
        return answer


def _whole(classifier: Classifier, picture: Picture) -> Pixels:
    """Larger than the network's input, so that shrinking it averages out the noise."""
    return picture.scaled(3 * classifier.size[0])


def head_of(mesh: Mesh) -> Head:
    return Head(mesh.region, float(mesh.rotation[0, 2]), sure=mesh.presence > 0)


def _is_blank(rgb: Pixels) -> bool:
    return bool(rgb[::8, ::8, 1].std() <= _BLANK)
