import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.render.animation import FINAL_PAUSE_MS, write_gif
from modescope.engine.render.figure import render_figure_png, write_figure
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.shapes import Dots, Image, LegendEntry, Lines, Markers, Scene, Viewport

RED, BLUE, GREEN = (255, 0, 0, 255), (0, 0, 255, 255), (0, 255, 0, 255)
WHITE, BLACK = (255, 255, 255, 255), (0, 0, 0, 255)


def build_dots(positions, colour=RED, radius=4.0):
    positions = np.array(positions, dtype=float)
    return Dots(positions, np.zeros(len(positions), np.int32), np.array([colour, BLACK], np.uint8), radius)


def build_test_scene(*shapes, **settings):
    return replace(Scene(Viewport((0, 8, 0, 4), 400, 200), ("x", "y"), WHITE, BLACK, shapes), **settings)


def find_colour_centroid(colour, png):
    """Return the mean column and row of the pixels of this colour."""
    pixels = np.asarray(PIL.Image.open(BytesIO(png)).convert("RGBA"))
    return np.argwhere((pixels == colour).all(axis=2)).mean(axis=0)[::-1]


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("size", [None, (3, 6), (8, 2)])
@pytest.mark.parametrize("copy_count", [2, 20_000])
def test_a_square_stays_square_and_upright(size, copy_count):
    # matplotlib rounds a single marker to whole pixels, so each corner has at least two.
    corners = build_dots([[1, 1]] * copy_count, RED), build_dots([[3, 1]] * 2, BLUE), build_dots([[1, 3]] * 2, GREEN)
    png = render_figure_png(build_test_scene(*corners), size, dpi=150)
    x_offset, y_offset = (
        find_colour_centroid(BLUE, png) - find_colour_centroid(RED, png),
        find_colour_centroid(GREEN, png) - find_colour_centroid(RED, png),
    )
    assert x_offset[0] > 50
    assert x_offset == pytest.approx([-y_offset[1], 0], abs=1.5)


def test_an_image_has_its_first_row_at_the_bottom():
    png = render_figure_png(build_test_scene(Image(np.array([[RED], [BLUE]], np.uint8), (0, 8, 0, 4))), dpi=72)
    assert find_colour_centroid(RED, png)[1] > find_colour_centroid(BLUE, png)[1]


def test_a_png_has_the_requested_size_and_resolution(tmp_path):
    write_figure(tmp_path / "plot.PNG", build_test_scene(build_dots([[1, 1]])), (4, 3), dpi=200)
    with PIL.Image.open(tmp_path / "plot.PNG") as image:
        assert image.size == (800, 600)
        assert image.info["dpi"] == pytest.approx((200, 200), abs=0.1)


def test_user_text_stays_literal_text_in_an_svg(tmp_path):
    legend = (LegendEntry("_first", "dot", RED), LegendEntry("$x^$", "ring", BLUE), LegendEntry("edge", "line", BLACK))
    scene = build_test_scene(
        axis_names=("$a_$", "<b>µm</b>"), legend=legend, caption="σ = 0.5", projection_note="A slice"
    )
    write_figure(tmp_path / "plot.svg", scene)
    assert {"$a_$", "<b>µm</b>", "_first", "$x^$", "σ = 0.5", "A slice"} <= set(read_svg_texts(tmp_path / "plot.svg"))


def test_a_small_scene_is_all_vectors_with_an_embedded_font(tmp_path):
    markers = [Markers(np.ones((1, 2)), symbol, np.array([4.0]), BLUE) for symbol in ("ring", "cross", "diamond")]
    line = Lines(np.array([[0, 0], [1, 1], [np.nan, np.nan], [2, 2], [3, 1]]), BLACK, 1.0)
    write_figure(tmp_path / "plot.pdf", build_test_scene(build_dots([[1, 1]]), line, *markers))
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Subtype /Image" not in pdf


def test_a_million_points_make_a_small_pdf(tmp_path):
    positions = np.random.default_rng(0).normal((4, 2), 0.6, (1_000_000, 2))
    rings = Markers(positions[:50_000], "ring", np.full(50_000, 2.0), BLUE)
    write_figure(tmp_path / "plot.pdf", build_test_scene(build_dots(positions, radius=1.0), rings))
    assert (tmp_path / "plot.pdf").stat().st_size < 1_500_000


def test_each_scene_has_a_panel_even_from_a_worker(tmp_path):
    scenes = [build_test_scene(build_dots([[1, 1]]), caption=f"σ = {sigma}") for sigma in range(1, 8)]
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda name: write_figure(tmp_path / name, scenes), ["a.svg", "b.svg"]))
    for name in ("a.svg", "b.svg"):
        assert {scene.caption for scene in scenes} <= set(read_svg_texts(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "settings", "expected_message"),
    [
        ("plot.doc", {}, "must end in"),
        ("plot.png", {"dpi": 0}, "resolution"),
        ("plot.png", {"size_inches": (0, 3)}, "an inch"),
        ("plot.png", {"size_inches": (500, 500)}, "at most"),
    ],
)
def test_invalid_figure_preserves_the_existing_file(tmp_path, name, settings, expected_message):
    (tmp_path / name).write_text("older")
    with pytest.raises(ValueError, match=expected_message):
        write_figure(tmp_path / name, build_test_scene(), **settings)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["older"]


def test_a_gif_shows_each_scene_at_the_requested_frame_rate(tmp_path):
    scenes = [
        build_test_scene(build_dots([[7, 3]], BLUE), build_dots([[x, 1]]), caption=f"σ = {x}") for x in (1, 2, 2, 5)
    ]
    write_gif(tmp_path / "steps.gif", iter(scenes), 10)
    with PIL.Image.open(tmp_path / "steps.gif") as gif:
        assert (gif.n_frames, gif.info["loop"]) == (4, 0)
        durations = []
        for index, scene in enumerate(scenes):
            gif.seek(index)
            durations.append(gif.info["duration"])
            plot = np.asarray(gif.convert("RGBA"))[::-1][:200].astype(int)
            assert np.abs(plot - render_scene(scene)).max() <= 16
    assert durations == [100, 100, 100, 100 + FINAL_PAUSE_MS]


def test_a_cancelled_gif_stops_early_and_leaves_no_file(tmp_path):
    cancel_event, generated_steps = threading.Event(), []

    def generate_scenes():
        for step in range(100):
            generated_steps.append(step)
            if step == 3:
                cancel_event.set()
            yield build_test_scene(build_dots([[step, 1]]))

    with pytest.raises(Cancelled), cancel_on(cancel_event):
        write_gif(tmp_path / "steps.gif", generate_scenes(), 10)
    assert len(generated_steps) < 6
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("width", [2.0, 2.3, 2.6])
def test_a_long_caption_breaks_between_its_settings(tmp_path, width):
    settings = ["σ = 0.5066", "C = 0.005013", "p = 0.5", "size ≥ 20", "clusters ≤ 3"]
    write_figure(tmp_path / "narrow.svg", [build_test_scene(caption=", ".join(settings))], (width, 3))
    lines = read_svg_texts(tmp_path / "narrow.svg")
    assert all(any(setting in line for line in lines) for setting in settings)
    assert ", ".join(settings) not in lines
