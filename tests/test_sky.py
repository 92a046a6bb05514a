import pickle

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from halodash import Box, Circle, Field, HalodashError, Polygon
from halodash.sky.frames import Positions
from halodash.sky.notation import format_field, parse_field

RANDOM = np.random.default_rng(1)
SKY = Box().at(*RANDOM.random((2, 200_000)))
COORDS = SkyCoord(SKY.lon, SKY.lat, unit="deg")


def holds(region, *points):
    return region.contains(Positions(*np.array(points, dtype=float).T)).tolist()


def in_triangle(vertices):
    """Inside a spherical triangle means a positive combination of its corners."""
    corners = SkyCoord(*np.transpose(vertices), unit="deg").cartesian.xyz.value
    return (np.linalg.solve(corners, COORDS.cartesian.xyz.value) > 0).all(axis=0)


def test_galactic_coordinates_match_astropy():
    ours = SKY.to("galactic")
    converted = SkyCoord(ours.lon, ours.lat, unit="deg", frame="galactic")
    assert converted.separation(COORDS.galactic).arcsec.max() < 1e-4


@pytest.mark.parametrize("ra", [(330, 40), (330, 400), (-30, 40)])
def test_a_box_crosses_ra_zero_however_it_is_written(ra):
    points = (330, 0), (0, 0), (40, 5), (40.01, 0), (180, 0), (10, 5.01)
    assert holds(Box(ra, (-5, 5)), *points) == [True, True, True, False, False, False]


@pytest.mark.parametrize("centre", [(0, 0), (359, -40), (20, 88), (123, -90)])
@pytest.mark.parametrize("radius", [5, 100])
def test_a_circle_matches_astropy_separations(centre, radius):
    expected = COORDS.separation(SkyCoord(*centre, unit="deg")).deg <= radius
    assert (Circle(*centre, radius).contains(SKY) == expected).all()


@pytest.mark.parametrize(
    "vertices",
    [
        [(350, -10), (20, -5), (5, 30)],
        [(0, 70), (120, 60), (240, 80)],
        [(10, -70), (250, -60), (130, -80)],
        [(0, 0), (90, 0), (45, 90)],
        [(0, 80), (180, 80), (90, 50)],
        [(300, 60), (100, 60), (20, 10)],
    ],
    ids=["RA 0", "north pole", "south pole", "vertex on a pole", "edge over a pole", "long arcs"],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_triangle_holds_what_its_corners_span(vertices, order):
    assert (Polygon(vertices[::order]).contains(SKY) == in_triangle(vertices)).all()


def test_a_concave_polygon_is_the_union_of_its_triangles():
    a, b, notch, c = (340, -20), (30, -20), (0, -5), (350, 40)
    expected = in_triangle([a, b, notch]) | in_triangle([a, notch, c])
    assert (Polygon([a, b, notch, c]).contains(SKY) == expected).all()


def test_a_drawn_polygon_keeps_the_edges_seen_on_the_map():
    drawn = Polygon.drawn(np.array([300, 560, 560, 300]), np.array([-60, -60, 70, 70]))
    assert np.mean(drawn.contains(SKY) != Box((300, 560), (-60, 70)).contains(SKY)) < 2e-5


def test_shapes_apply_in_order():
    field = Field.of(Box((0, 20), (0, 20))) - Circle(10, 10, 5) + Circle(10, 10, 1)
    assert holds(field, (1, 1), (10, 13), (10, 10), (30, 10)) == [True, False, True, False]
    assert holds(field & Box((5, 50)), (1, 1), (19, 1)) == [False, True]


def test_off_plane_keeps_high_latitudes():
    assert (Field().off_plane(20).contains(SKY) == (abs(COORDS.galactic.b.deg) > 20)).all()


@pytest.mark.parametrize("seed", range(30))
def test_bounds_hold_the_whole_field_and_text_gives_it_back(seed):
    random = np.random.default_rng(seed)
    frame = ["icrs", "galactic"][seed % 2]
    lon, lat = random.integers(0, 360, 5).tolist(), random.integers(-89, 60, 5).tolist()
    box = Box((lon[0], lon[0] + 1 + lon[1] // 2), (lat[0], lat[0] + 30), frame)
    field = Field.of(Circle(lon[1], lat[1], 25, frame)) + box
    field += Polygon(list(zip(lon[2:], lat[2:], strict=True)), frame)
    inside = SKY[field.contains(SKY)]
    assert field.bounds().contains(inside).all()
    in_range = [(inside.lon >= west) & (inside.lon <= east) for west, east in field.ra_intervals()]
    assert (np.sum(in_range, axis=0) == 1).all()
    assert parse_field(format_field(field)) == field == pickle.loads(pickle.dumps(field))


@pytest.mark.parametrize(
    "text",
    [
        "box 1 2 3",
        "box 10 10 0 5",
        "box 0 10 5 -5",
        "box 0 nan 0 5",
        "circle 0 95 1",
        "blob 1",
        "circle 0 0 0",
        "polygon 0 0 1 1",
        "polygon 0 0 180 0 90 40",
        "box a b c d",
    ],
)
def test_an_impossible_shape_is_refused(text):
    with pytest.raises(HalodashError):
        parse_field(text)
