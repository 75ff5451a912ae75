"""The command that finds a drive's manoeuvres."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foreglance.console import AsJson, print_table
from foreglance.errors import InputError
from vehicle_agent.commands.can_options import CanOptions, with_can_options

_SHOW_MOVES = {"yaw_rate_deg_s", "steering_deg", "heading_deg", "lane_offset_m"}


@with_can_options
def label(
    source: Annotated[Path, Argument(help="A CAN log or CSV, or a recorded drive's folder.")],
    can_options: CanOptions,
    live: Annotated[
        bool, Option("--live", help="What the live agent would see, and when it would first know.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a drive's turns and lane changes."""
    from vehicle_agent.drives.recorded import RecordedDrive
    from vehicle_agent.manoeuvres.listing import checked_motions, label_rows, move_rows
    from vehicle_agent.manoeuvres.motion import states_of_log

    if source.is_dir():
        ticks = RecordedDrive(source).ticks()
        states = ((tick.index, tick.vehicle, tick.lane_offset) for tick in ticks)
    else:
        fields, readings = can_options.read(source)
        if not _SHOW_MOVES & set(fields):
            raise InputError(
                f"{source}: labels need more than speed: a yaw rate, steering, a GNSS heading or "
                "the lane offset; give --yaw-rate, --steering or a profile with one"
            )
        states = ((index, state, None) for index, state in states_of_log(readings))
    motions = checked_motions(states, source)
    print_table(list(move_rows(motions) if live else label_rows(motions)), as_json)
