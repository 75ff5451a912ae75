"""The junctions of an OpenStreetMap extract, indexed for look-up by position."""

import hashlib
import logging
from array import array
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from platformdirs import user_cache_path

from foreglance.errors import InputError, needs_extra, require_file
from foreglance.files import write_atomically

log = logging.getLogger(__name__)

MAX_MAP_BYTES = 2 * 2**30
_INDEX_FORMAT = 1
_CELLS_PER_DEGREE = 500  # about 220 m
_ROW = 360 * _CELLS_PER_DEGREE + 2
_MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
# Driveways, car parks and tracks do not make junctions.
_ROADS = (
    *_MAIN_ROADS,
    *(f"{kind}_link" for kind in _MAIN_ROADS),
    *("unclassified", "residential", "living_street"),
)


def _cells(places: NDArray[np.float64]) -> NDArray[np.int64]:
    rows, columns = (np.add(places, (90, 180)) * _CELLS_PER_DEGREE).astype(np.int64).T
    return np.asarray(rows * _ROW + columns)


@dataclass(frozen=True)
class RoadMap:
    junctions: NDArray[np.float64]  # (latitude, longitude), in the order of their cells
    junction_cells: NDArray[np.int64]
    road_cells: NDArray[np.int64]

    def covers(self, latitude: float, longitude: float) -> bool:
        return any(
            len(self.road_cells[span]) for span in _around(self.road_cells, latitude, longitude)
        )

    def junctions_near(self, latitude: float, longitude: float) -> NDArray[np.float64]:
        spans = _around(self.junction_cells, latitude, longitude)
        return np.concatenate([self.junctions[span] for span in spans])


def _around(cells: NDArray[np.int64], latitude: float, longitude: float) -> list[slice]:
    """The parts of sorted `cells` that lie in the nine cells around a place."""
    middles = _cells(np.array([[latitude, longitude]])) + np.array([[-_ROW], [0], [_ROW]])
    return [slice(*ends) for ends in cells.searchsorted(middles + np.array([-1, 2])).tolist()]


def load_road_map(path: Path) -> RoadMap:
    """Reading a region takes minutes, so its index is cached until the extract changes."""
    require_file(path, "OpenStreetMap extract", MAX_MAP_BYTES)
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    cached = user_cache_path("foreglance") / "maps" / name
    stamp = np.array([_INDEX_FORMAT, path.stat().st_size, path.stat().st_mtime_ns])
    with suppress(OSError, safetensors.SafetensorError):  # absent or damaged
        tables = safetensors.numpy.load_file(cached)
        if np.array_equal(tables.pop("stamp", ()), stamp):
            return RoadMap(**tables)
    road_map = _index(path)
    try:
        write_atomically(cached, safetensors.numpy.save(vars(road_map) | {"stamp": stamp}))
    except OSError as error:
        log.warning("Cannot cache the map's index: %s", error)
    return road_map


def _index(path: Path) -> RoadMap:
    with needs_extra("maps", "Reading an OpenStreetMap extract"):
        import osmium

    nodes, arms, places = array("q"), array("b"), array("d")
    try:
        ways = osmium.FileProcessor(str(path.resolve())).with_locations()
        ways = ways.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
        ways = ways.with_filter(osmium.filter.TagFilter(*(("highway", kind) for kind in _ROADS)))
        for way in ways:
            assert isinstance(way, osmium.osm.Way)
            kind, last = way.tags["highway"], len(way.nodes) - 1
            for position, node in enumerate(way.nodes):
                if node.location.valid():
                    nodes.append(node.ref)
                    ends_here = position in (0, last)
                    # A slip road makes a junction where it meets a street, and none on a motorway.
                    arms.append(-9 if kind == "motorway" else 1 if ends_here else 2)
                    places.extend((node.lat, node.lon))
    except RuntimeError as error:
        raise InputError(f"{path}: not a readable OpenStreetMap extract ({error})") from error
    if not nodes:
        raise InputError(f"{path}: the extract holds no roads")
    points = np.reshape(places, (-1, 2))
    _, first, inverse = np.unique(nodes, return_index=True, return_inverse=True)
    junctions = points[first[np.bincount(inverse, weights=arms) >= 3]]
    junctions = junctions[_cells(junctions).argsort()]
    return RoadMap(junctions, _cells(junctions), np.unique(_cells(points)))
