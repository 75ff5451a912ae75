import pytest

from foreglance.errors import InputError
from tests.support.signals import saved
from vehicle_agent.live.config import load_config
from vehicle_agent.sensors.cameras import open_camera
from vehicle_agent.sensors.picture import Mounting
from vehicle_agent.sensors.road_map import load_road_map


def star(arms):
    """Streets that meet at one node."""
    nodes = "".join(f'<node id="{k}" lat="48.00{k}" lon="11"/>' for k in range(1, arms + 2))
    ways = "".join(
        f'<way id="{k}"><nd ref="1"/><nd ref="{k}"/><tag k="highway" v="primary"/></way>'
        for k in range(2, arms + 2)
    )
    return f'<osm version="0.6">{nodes}{ways}</osm>'


def test_a_map_has_one_cached_index_which_follows_edits_and_outlasts_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert len(load_road_map(saved(tmp_path, star(2), "town.osm")).junctions) == 0
    assert len(load_road_map(saved(tmp_path, star(3), "town.osm")).junctions) == 1

    (cached,) = tmp_path.glob("foreglance/maps/*")
    cached.write_bytes(bytes(100))
    assert len(load_road_map(tmp_path / "town.osm").junctions) == 1


def test_a_file_named_after_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"rtsp_test\.mp4: no such"):
        next(open_camera("rtsp_test.mp4", (64, 64), 30, False, Mounting()))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ('fleet = "link.toml"', r"move fleet above the first \[section\]"),
        ("quota_mb = 9", "it belongs in another section"),
    ],
)
def test_a_setting_added_at_the_end_of_the_file_is_sent_to_its_place(tmp_path, line, hint):
    with pytest.raises(InputError, match=hint):
        load_config(saved(tmp_path, f'[cabin]\nsource = "csi:0"\n{line}\n'))
