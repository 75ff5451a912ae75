"""Opens the files of a replay of video, and sets up what perceives them."""

from collections.abc import Iterator
from functools import cache

from foreglance_export.runner import Loader
from vehicle_agent.distraction.general import load_general_model
from vehicle_agent.distraction.settings import DistractionSettings
from vehicle_agent.drives.footage import perceive_footage
from vehicle_agent.drives.sources import Footage
from vehicle_agent.drives.streams import choose_stream
from vehicle_agent.perception.activity import ActivityReader
from vehicle_agent.perception.face_networks import default_folder, prepare_face_graphs
from vehicle_agent.perception.junctions import JunctionFinder
from vehicle_agent.perception.perceiver import Perceiver
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Mounting
from vehicle_agent.sensors.road_map import load_road_map
from vehicle_agent.sensors.video import VideoFile
from vehicle_agent.tick import Tick


def open_footage(
    footage: Footage, load: Loader, reader: ActivityReader, distraction: DistractionSettings | None
) -> tuple[Iterator[Tick], Perceiver, float | None]:
    """The ticks, what makes them, and the seconds that the video says it has."""

    graphs = cache(prepare_face_graphs)  # late, so that a bad file is refused before a download

    def new_tracker() -> FaceTracker:
        return FaceTracker(graphs(default_folder()), load, footage.driver_side)

    stream, road = footage.stream, None
    if stream is None:
        stream = choose_stream(footage.cabin, new_tracker, footage.fps)
    mounting = Mounting(mirrored=footage.mirrored)
    cabin = VideoFile(footage.cabin, mounting, stream=stream, fps=footage.fps)
    if footage.road:
        stream = choose_stream(footage.road, new_tracker, None, cabin=False)
        road = VideoFile(footage.road, stream=stream)
    junctions = JunctionFinder(load_road_map(footage.road_map)) if footage.road_map else None
    perceiver = Perceiver(new_tracker(), junctions)
    perceiver.activity = reader
    perceiver.activity.general = load_general_model(default_folder(), distraction, load)
    ticks = perceive_footage(perceiver, cabin, footage.readings, footage.can_offset_s, road)
    return ticks, perceiver, cabin.announced_s
