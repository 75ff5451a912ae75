"""A bundle's model card, written from its manifest so that the two cannot disagree."""

from collections.abc import Mapping

from driver_models.activity.bundle import ActivityBundle
from driver_models.datasets.activities import title
from driver_models.intention.bundle import Bundle
from foreglance.documents import Document

CARD = "MODEL_CARD.md"

_LIMITS = """\
- It is not a certified safety system. On its own it is wrong many times an hour, so a prediction
  is a silent notice. It lets a warning come sooner, and no warning needs it.
- Its probabilities are sharpened to suit the threshold. They rank manoeuvres, and are not
  frequencies on the road, where most seconds are straight.
- It cannot tell a long look at a mirror that comes before a lane change from one that does not.
- An input that its data lacks has no effect until further training has seen it.
"""
_DREYEVE_LIMITS = """\
- DR(eye)VE has gaze from eye-tracking glasses, with estimated angles, and no face. A unit sees
  face and gaze together, which training only imitates, and which no labelled real data has scored.
"""
_BRAIN4CARS_LIMITS = """\
- Brain4Cars has eight drivers in the United States, and no gaze. Its faces were tracked with
  68 points; no labelled real video has scored this model through Face Mesh.
- Brain4Cars gives road context once for each clip, so a junction is known for all six seconds,
  where a car knows of it for about two. Expect scores nearer those without road context.
- Times count 25 frames a second, as the literature does. The clips' names suggest 30, which
  would make lead times a sixth shorter.
"""


_ACTIVITY_LIMITS = """\
- It is not a certified safety system.
- It knows only the camera positions in its data. A model of side views says nothing sound about
  a picture from the dashboard.
- Frames of one subject are near copies, so only scores on unseen subjects predict the road.
"""


def model_card(bundle: Bundle | ActivityBundle, command: str) -> str:
    sources = bundle.manifest.training_data
    data = "".join(f"- {each.name} ({each.credit}). **{each.terms}.**\n" for each in sources)
    if isinstance(bundle, Bundle):
        summary = (
            "A causal MTSCT. From the last six seconds of head motion, gaze, road context and "
            "speed, it gives the probability of each next manoeuvre. Its threshold is "
            f"{bundle.manifest.threshold}."
        )
        limits = _LIMITS
        if any(each.name.startswith("Brain4Cars") for each in sources):
            limits += _BRAIN4CARS_LIMITS
        if any(each.name == "DR(eye)VE" for each in sources):
            limits += _DREYEVE_LIMITS
        on_road = "".join(
            f"On continuous driving, {name}: {score}.\n\n"
            for name, score in bundle.manifest.road_scores.items()
        )
    else:
        on_road = ""
        architecture = bundle.manifest.architecture
        network = architecture.backbone or architecture.trunk or f"ResNet-{architecture.depth}"
        classes = ", ".join(title(name).lower() for name in architecture.classes)
        summary = f"A {network} network that sorts a picture into: {classes}."
        limits = _ACTIVITY_LIMITS
    return (
        f"# {bundle.manifest.task.capitalize()} model {bundle.id}\n\n{summary}\n\n"
        f"## Data and terms\n\n{data}\nEvery model trained from this one inherits these terms.\n\n"
        f"## Scores\n\n{_score_table(bundle.manifest.scores)}\n{on_road}"
        f"## Limits\n\n{limits}\n"
        f"## Rebuild\n\n```sh\n{command}\n```\n"
    )


def _score_table(scores: Mapping[str, Document]) -> str:
    if not scores:
        return "Not scored.\n"
    names = ["condition", *(name.replace("_", " ") for name, _ in next(iter(scores.values())))]
    rows = [[key, *(str(round(value, 3)) for _, value in each)] for key, each in scores.items()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (names, ["---"] * len(names), *rows))
    return f"No example was scored by a model that had trained on it.\n\n{table}"
