"""Commands that replay a drive."""

import gc
import logging
import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from foreglance.errors import InputError
from foreglance_export.backends import Backend
from vehicle_agent.commands.can_options import CanOptions, with_can_options

log = logging.getLogger(__name__)

_OUT = Option(metavar="DIR", help="For predictions, alerts and the report.")
Video = Annotated[bool, Option("--video", help="Also write annotated.mp4.")]


def demo(out: Annotated[Path, _OUT] = Path("out/demo"), video: Video = False) -> None:
    """Render a synthetic drive, replay it and write the report."""
    from foreglance.console import progress_bar
    from foreglance.files import staged
    from vehicle_agent.drives.replay import Footage, replay_footage
    from vehicle_agent.drives.results import write_results
    from vehicle_agent.perception.face_networks import face_graphs
    from vehicle_agent.synthetic import footage
    from vehicle_agent.synthetic.script import DEMO

    face_graphs()  # if they cannot be fetched, say so before rendering
    cabin, can_log = out / "synthetic_drive.mp4", out / "synthetic_drive.log"
    with staged(out) as stage, progress_bar("Rendering", DEMO.seconds) as advance:
        footage.write_video(DEMO, stage / cabin.name, advance=advance)
        footage.write_can_log(DEMO, stage / can_log.name)
    _, readings = CanOptions(footage.PROFILE).read(can_log)
    print(write_results(replay_footage(Footage(cabin, readings)), out, video))


@with_can_options
def replay(
    source: Annotated[Path, Argument(help="A cabin video, or a recorded drive's folder.")],
    can_options: CanOptions,
    can: Annotated[
        Path | None, Option(metavar="LOG", help="A CAN log, or a CSV of time and speed.")
    ] = None,
    can_offset: Annotated[
        float, Option(metavar="SECONDS", help="The log's time at the video's first frame.")
    ] = 0.0,
    road: Annotated[
        Path | None, Option(metavar="VIDEO", help="A forward camera, started with the cabin's.")
    ] = None,
    road_map: Annotated[
        Path | None, Option("--map", metavar="FILE", help="An OpenStreetMap extract.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A model bundle, instead of the starter.")
    ] = None,
    activity: Annotated[
        Path | None, Option(metavar="DIR", help="An activity bundle, to recognise distraction.")
    ] = None,
    driver_side: Annotated[
        Literal["auto", "left", "right"], Option(help="The steering wheel's side of the car.")
    ] = "auto",
    mirrored: Annotated[
        bool, Option("--mirrored", help="The cabin video is a mirror image.")
    ] = False,
    stream: Annotated[
        int | None, Option(metavar="N", min=0, help="The cabin's video stream, counted from 0.")
    ] = None,
    fps: Annotated[
        float | None, Option(metavar="N", help="Frames a second, for a video without timing.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Use its [warnings] and [distraction].")
    ] = None,
    backend: Annotated[Backend, Option(help="What runs the networks.")] = "onnxruntime",
    out: Annotated[Path | None, _OUT] = None,
    video: Video = False,
) -> None:
    """Predict each second of a drive. Without --out, predictions go to standard output."""
    gc.set_threshold(20_000)  # or the imports run the collector hundreds of times
    from vehicle_agent.drives.replay import Footage, replay_drive, replay_footage
    from vehicle_agent.drives.results import print_predictions, write_results

    if video and not out:
        raise InputError("--video needs --out DIR")
    if can_options.given and not can:
        raise InputError("the CAN options need a log: give --can LOG")
    if not math.isfinite(can_offset):
        raise InputError("--can-offset must be a number of seconds")
    if fps is not None and not 1 <= fps <= 240:
        raise InputError("--fps must be from 1 to 240")
    settings = distraction = None
    if config:
        from vehicle_agent.alerts.settings import read_settings
        from vehicle_agent.distraction.settings import read_distraction

        settings, distraction = read_settings(config), read_distraction(config)
        if not (settings or distraction):
            raise InputError(f"{config}: has neither a [warnings] nor a [distraction] section")
    if source.is_dir():
        if can or road or road_map:
            raise InputError(
                f"{source}: a recorded drive has its own signals; drop --can, --road and --map"
            )
        if can_offset or mirrored or fps or stream is not None or driver_side != "auto":
            log.warning("%s is a recorded drive, so the options for video have no effect.", source)
        if distraction:
            log.warning("%s has its own activities, so [distraction] has no effect.", source)
        # With --out, this process has a core's work of its own.
        drive = replay_drive(source, model, backend, activity, settings, processes=1 if out else 2)
    else:
        fields, readings = can_options.read(can) if can else ([], ())
        if road_map and "latitude_deg" not in fields:
            raise InputError(
                "--map needs a position: give --can and a profile with latitude and longitude"
            )
        footage = Footage(
            source, readings, can_offset, road, road_map, driver_side, mirrored, stream, fps
        )
        drive = replay_footage(footage, model, backend, activity, settings, distraction)
    if out:
        print(write_results(drive, out, video))
    else:
        print_predictions(drive)
