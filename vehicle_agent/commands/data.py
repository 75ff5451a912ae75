"""Commands that make and take labelled data."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from foreglance.console import AsJson, print_table
from foreglance.errors import InputError
from vehicle_agent.commands.unit import DEFAULT_CONFIG, ConfigFile

View = Annotated[Literal["dashboard", "rear", "side"], Option(help="Which of AI City's cameras.")]


def extract(
    source: Annotated[
        Path,
        Argument(help="Recorded drives, Brain4Cars video, annotated video, or synthetic:SUBJECTS."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the clips or images.")],
    view: View = "dashboard",
    per_second: Annotated[float, Option(min=0.01, max=30, help="Images from each second.")] = 2,
) -> None:
    """Make labelled clips or images to train on."""
    from vehicle_agent.extraction.sources import extract_into

    print(f"Wrote {extract_into(out, source, view, per_second)} to {out}.")


def import_images(
    source: Annotated[Path, Argument(help="A folder or zip, with a folder for each class.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Give this unit labelled images of its driver to train on. They never leave it."""
    from driver_models.activity.bundle import ActivityBundle
    from driver_models.datasets.image_folders import read_images
    from driver_models.datasets.images import VEHICLE_SIZE
    from driver_models.tasks.activity.task import TASK
    from vehicle_agent.drivers.choice import current_driver
    from vehicle_agent.drivers.control import as_owner_of
    from vehicle_agent.live.config import load_config
    from vehicle_agent.serving.profile import profile_of

    settings = load_config(config)
    if settings.activity is None:
        raise InputError(f"{config}: set activity.model first, as the images must have its classes")
    classes = ActivityBundle.load(settings.activity.model).manifest.architecture.classes
    images = read_images(source, VEHICLE_SIZE).labelled_as(classes)
    settings.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with as_owner_of(settings.state_dir):
        driver = current_driver(settings)
        store = TASK.store(profile_of(settings.state_dir, driver, TASK.name).folder)
        store.repair()
        print(f"Added {store.add(images)} images of the driver {driver}.")


aicity = Typer(help="Write and score AI City Track 3 submissions.", no_args_is_help=True)


@aicity.command()
def submit(
    videos: Annotated[Path, Argument(help="A folder of videos, with video_ids.csv if it has one.")],
    model: Annotated[Path, Option(metavar="DIR", help="An activity bundle.")],
    out: Annotated[Path, Option(metavar="FILE", help="Receives the submission.")],
    view: View = "dashboard",
) -> None:
    """Find each video's events, as the agent would."""
    from driver_models.activity.bundle import ActivityBundle
    from foreglance.console import progress_bar
    from foreglance.files import require_writable, write_atomically
    from vehicle_agent.extraction.annotations import read_annotations
    from vehicle_agent.extraction.challenge import events_in, video_ids
    from vehicle_agent.extraction.images import videos_in

    require_writable(out.parent)
    bundle, found = ActivityBundle.load(model), videos_in(videos, view)
    if not found:
        raise InputError(f"{videos}: no videos of the {view} view")
    ids, lines = video_ids(videos, read_annotations(videos)), []
    with progress_bar("Classifying", len(found)) as advance:
        for done, (key, path) in enumerate(found.items(), 1):
            lines += [
                " ".join(map(str, event)) + "\n" for event in events_in(path, ids[key], bundle)
            ]
            advance(done)
    write_atomically(out, "".join(lines).encode())
    print(f"Wrote {len(lines)} events to {out}.")


@aicity.command()
def score(
    submission: Annotated[Path, Argument(help="Lines of: video_id activity_id start end.")],
    annotations: Annotated[Path, Argument(help="The folder with the annotation files.")],
    as_json: AsJson = False,
) -> None:
    """Score a submission by the 1 s rule."""
    from vehicle_agent.extraction import challenge
    from vehicle_agent.extraction.annotations import read_annotations

    if not (truth := read_annotations(annotations)):
        raise InputError(f"{annotations}: no annotations")
    ids = challenge.video_ids(annotations, truth)
    print_table([challenge.score(challenge.read_submission(submission), truth, ids)], as_json)
