import numpy as np
import pytest

from modescope.engine.render.raster import render_scene
from modescope.engine.scene.shapes import Dots, Image, Lines, Markers, Scene, Viewport

WHITE, BLACK = (255, 255, 255, 255), (0, 0, 0, 255)
WIDTH, HEIGHT = 60, 40
CENTRES = np.stack(np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5), axis=-1)


def render_shapes(*shapes, pixel_ratio=1.0):
    return render_scene(
        Scene(Viewport((0, WIDTH, 0, HEIGHT), WIDTH, HEIGHT, pixel_ratio), ("x", "y"), WHITE, BLACK, shapes)
    )


def compute_coverage(*shapes, pixel_ratio=1.0):
    return 1 - render_shapes(*shapes, pixel_ratio=pixel_ratio)[..., 0] / 255


def build_black_dots(positions, radius):
    return Dots(np.array(positions, float), np.zeros(len(positions), np.int32), np.array([BLACK], np.uint8), radius)


@pytest.mark.parametrize("seed", range(8))
def test_a_translucent_polyline_covers_each_pixel_by_its_distance_alone(seed):
    vertices = np.random.default_rng(seed).uniform(-20, 80, (6, 2))
    distance = np.full((HEIGHT, WIDTH), np.inf)
    for start, direction in zip(vertices, np.diff(vertices, axis=0), strict=False):
        fraction = np.clip((CENTRES - start) @ direction / (direction @ direction), 0, 1)
        distance = np.minimum(distance, np.linalg.norm(CENTRES - start - fraction[..., None] * direction, axis=-1))
    expected = 0.5 * np.clip(2 - distance, 0, 1)
    assert compute_coverage(Lines(vertices, (0, 0, 0, 128), 3.0)) == pytest.approx(expected, abs=0.02)


def test_nan_row_separates_two_polylines():
    vertices = np.array([[0, 20], [10, 20], [np.nan, np.nan], [50, 20], [60, 20]])
    row = compute_coverage(Lines(vertices, BLACK, 2.0))[20]
    assert row[5] == row[55] == 1
    assert not row[15:45].any()


@pytest.mark.parametrize("pixel_ratio", [1.0, 2.0])
def test_a_dot_has_the_expected_area_and_centroid(pixel_ratio):
    coverage = compute_coverage(build_black_dots([[20.3, 10.6]], 4.0), pixel_ratio=pixel_ratio)
    rows, columns = np.indices(coverage.shape) + 0.5
    assert coverage.sum() == pytest.approx(np.pi * (4 * pixel_ratio) ** 2, rel=0.02)
    centre = np.average(columns, weights=coverage), np.average(rows, weights=coverage)
    assert centre == pytest.approx((20.3 * pixel_ratio, 10.6 * pixel_ratio), abs=0.05)


def test_noise_takes_the_last_colour():
    palette = np.array([[255, 0, 0, 255], [0, 0, 255, 255]], np.uint8)
    pixels = render_shapes(Dots(np.array([[5.5, 5.5], [9.5, 5.5]]), np.array([0, -1], np.int32), palette, 0.5))
    assert pixels[5, [5, 9]].tolist() == palette.tolist()


def test_shapes_far_outside_the_viewport_change_no_pixel():
    distant_positions = np.array([[1e300, 5], [1e300, -1e300], [-1e19, -1e19]])
    rings = Markers(distant_positions, "ring", np.full(3, 5.0), BLACK)
    image = Image(np.array([[BLACK]], np.uint8), (1e15, 2e15, 0, 40))
    assert not compute_coverage(
        build_black_dots(distant_positions, 3.0),
        build_black_dots(distant_positions, 0.5),
        rings,
        Lines(distant_positions[:2], BLACK, 2.0),
        image,
    ).any()


def test_an_image_is_interpolated_between_its_pixels_from_the_bottom_up():
    coverage = compute_coverage(Image(np.array([[BLACK], [(0, 0, 0, 0)]], np.uint8), (0, WIDTH, 0, HEIGHT)))
    assert coverage[:, 7] == pytest.approx(np.interp(CENTRES[:, 0, 1], (10, 30), (1, 0)), abs=0.02)
