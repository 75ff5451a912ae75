import cv2
import numpy as np
import pytest

from driver_models.features.names import columns
from foreglance.errors import InputError
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.perception.junctions import JunctionFinder
from vehicle_agent.perception.lanes import LaneReader, Lanes
from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.can.logs import read_log
from vehicle_agent.sensors.can.profile import load_profile
from vehicle_agent.sensors.picture import Mounting, Picture
from vehicle_agent.sensors.position import METRES_PER_DEGREE
from vehicle_agent.sensors.road_map import load_road_map
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.sensors.video import VideoFile


def lanes_in(frames):
    reader = LaneReader()
    return [(reader.see(t, picture), reader.at(t))[1] for t, picture in frames]


def rendered_road(t, left_m):
    """Three lanes from a camera 1.4 m up, `left_m` to the left of the middle one's centre."""
    image = np.full((360, 640, 3), 90, np.uint8)
    for line_m in (-5.25, -1.75, 1.75, 5.25):
        for start in np.arange(-25 * t % 12 - 12, 60, 12):
            near, far = max(start, 2), start + (12 if abs(line_m) > 2 else 4)
            corners = [
                (line_m + left_m + edge, z)
                for edge, z in ((-0.08, near), (0.08, near), (0.08, far), (-0.08, far))
            ]
            if far > near:
                cv2.fillConvexPoly(
                    image,
                    np.int32([(320 + 500 * x / z, 170 + 700 / z) for x, z in corners]),
                    (230,) * 3,
                )
    return Picture.from_rgb(image)


@pytest.mark.parametrize(("mirrored", "expected"), [(False, (True, False)), (True, (False, True))])
def test_a_real_motorway_has_a_lane_beyond_the_dashed_line_only(data, mirrored, expected):
    found = lanes_in(VideoFile(data / "video/road_rightmost_lane.mp4", Mounting(mirrored=mirrored)))
    assert {(each.left, each.right) for each in found[40:]} == {expected}


def test_a_faint_solid_line_at_night_is_unknown_and_not_a_lane(data):
    found = lanes_in(VideoFile(data / "video/road_night_glare.gif"))
    assert not any(each.left or each.right for each in found)


def test_a_lane_change_moves_the_offset_and_then_the_neighbours():
    found = lanes_in(
        (t, rendered_road(t, np.interp(t, [3, 8], [0, 3.5]))) for t in np.arange(0, 11, 0.1)
    )
    assert (found[28].left, found[28].right) == (True, True)
    assert found[45].offset == pytest.approx(0.27, abs=0.08)
    assert (found[-1].left, found[-1].right) == (False, True)


def test_the_offset_keeps_up_with_a_swerve():
    found = lanes_in(
        (t, rendered_road(t, np.interp(t, [2, 3], [0, 2]))) for t in np.arange(0, 2.65, 0.1)
    )
    assert 3.5 * found[-1].offset == pytest.approx(1.2, abs=0.15)


def test_lanes_go_stale():
    reader = LaneReader()
    for t in np.arange(0, 3, 0.1):
        reader.see(t, rendered_road(t, 0))
    assert reader.at(3).left
    assert reader.at(4.5) == Lanes()


@pytest.fixture
def town(tmp_path):
    """A street north from 48°: a driveway at 100 m, a split at 200 m, a side street at 300 m."""
    nodes = {k: (48 + 100 * k / METRES_PER_DEGREE, 11) for k in range(1, 5)}
    nodes |= {5: (48, 11), 6: (nodes[1][0], 11.001), 7: (nodes[3][0], 11.001)}
    ways = [
        ("residential", [5, 1, 2]),
        ("residential", [2, 3, 4]),
        ("service", [1, 6]),
        ("tertiary", [3, 7]),
    ]
    text = "".join(
        f'<node id="{k}" lat="{lat:.7f}" lon="{lon}"/>' for k, (lat, lon) in nodes.items()
    )
    for number, (kind, refs) in enumerate(ways, 1):
        text += f'<way id="{number}">' + "".join(f'<nd ref="{k}"/>' for k in refs)
        text += f'<tag k="highway" v="{kind}"/></way>'
    (tmp_path / "town.osm").write_text(f'<osm version="0.6">{text}</osm>')
    return tmp_path / "town.osm"


@pytest.mark.parametrize("heading", [0.0, None])
def test_only_a_real_junction_within_15_m_ahead_counts_even_at_one_fix_a_second(town, heading):
    load_road_map(town)
    finder, metres = JunctionFinder(load_road_map(town)), []  # the second load is from the cache
    for t in np.arange(0, 39, 0.1):
        latitude = 48 + 10 * int(t) / METRES_PER_DEGREE
        if finder.ahead(
            t, VehicleState(36, latitude_deg=latitude, longitude_deg=11, heading_deg=heading)
        ):
            metres.append(10 * t)
    assert (min(metres), max(metres)) == pytest.approx((285, 303), abs=1.5)


def test_a_junction_is_unknown_without_a_fix_or_off_the_map(town):
    finder = JunctionFinder(load_road_map(town))
    assert finder.ahead(0, VehicleState(36)) is None
    assert (
        finder.ahead(1, VehicleState(36, latitude_deg=49, longitude_deg=11, heading_deg=0)) is None
    )


def test_replay_takes_lanes_from_a_road_video_and_junctions_from_can_positions(
    data, town, short_drive, tmp_path
):
    profile = tmp_path / "car.toml"
    profile.write_text(
        f'dbc = "{data / "can/canmod_gps.dbc"}"\n[signals]\nspeed = "gnss_speed.Speed"\n'
        'latitude = { signal = "Latitude", valid_if = "PositionValid" }\nlongitude = "Longitude"\n'
    )
    with (tmp_path / "gnss.log").open("w") as log:
        for t in range(12):
            north = round((138 + (230 + 10 * t) / METRES_PER_DEGREE) * 1e6)
            position = (1 | north << 1 | 191_000_000 << 29).to_bytes(8, "little").hex()
            log.write(f"({t}.0) can0 003#{position}\n({t}.0) can0 007#214E000000\n")
    readings = read_log(LogFile(tmp_path / "gnss.log"), Decoder(load_profile(str(profile))))
    road = data / "video/road_rightmost_lane.mp4"
    outcomes = replay_footage(
        Footage(short_drive / "cabin.mp4", readings, road=road, road_map=town)
    ).outcomes
    rows = [
        each.tick.features[columns("lane_left", "lane_right", "junction")].tolist()
        for each in outcomes
    ]
    assert [rows[25 * t] for t in (3, 6, 11)] == [[1, -1, -1], [1, -1, 1], [0, 0, -1]]


def test_a_damaged_map_is_explained(town):
    town.write_text(town.read_text()[:200])
    with pytest.raises(InputError, match="not a readable OpenStreetMap extract"):
        load_road_map(town)
