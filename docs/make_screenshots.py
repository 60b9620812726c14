"""Make the pictures of the window by driving it: python docs/make_screenshots.py"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent, QPointF
from PySide6.QtGui import QImage

sys.path.extend(str(Path(__file__).parents[1] / directory) for directory in ("tests", "tests/benchmarks"))

from gui_driver import run_event_loop, send_mouse_event, wait_until
from window import open_window

from modescope.engine.examples import load_example

PICTURES = Path(__file__).parent / "pictures"
ANIMATION_WIDTH, FRAME_MS = 960, 90


def capture_window(driver):
    driver.wait_for_result()
    run_event_loop(20)
    image = driver.window.grab().toImage().convertToFormat(QImage.Format.Format_RGB888)
    return Image.frombuffer(
        "RGB", image.size().toTuple(), bytes(image.constBits()), "raw", "RGB", image.bytesPerLine(), 1
    )


def open_example(driver, name):
    driver.document.open_project(load_example(name), title=name.capitalize())
    driver.wait_for_result()


def record_slider(driver, name, *stops):
    """Yield a frame for each position of a slider as it moves through these fractions of its range."""
    slider = driver.find_control(name)
    fractions = np.interp(
        np.linspace(0, len(stops), 14 * len(stops)), range(len(stops) + 1), (slider.value() / slider.maximum(), *stops)
    )
    pixels = [QPointF(8 + fraction * (slider.width() - 16), 8) for fraction in fractions]
    send_mouse_event(slider, QEvent.Type.MouseButtonPress, pixels[0])
    for pixel in pixels:
        send_mouse_event(slider, QEvent.Type.MouseMove, pixel)
        yield capture_window(driver)
    send_mouse_event(slider, QEvent.Type.MouseButtonRelease, pixels[-1])


def record_animation(driver):
    open_example(driver, "blobs")
    for fraction in np.linspace(0, 0.55, 16) ** 2:
        driver.session.playback.seek_to_fraction(fraction)
        yield capture_window(driver)
    driver.session.playback.seek_to_fraction(1)
    yield from record_slider(driver, "σ slider", 0.7, 0.4)
    open_example(driver, "bridge")
    yield from record_slider(driver, "C slider", 0.5, 0.2, 0.2)


with open_window() as driver:
    # Once unseen, so that the time shown is not that of loading the compiled loops.
    for name in "blobs", "compare":
        open_example(driver, name)
    open_example(driver, "blobs")
    driver.document.change_view(probe=(-0.9, 0.75))
    wait_until(lambda: driver.session.controller.probe is not None)
    capture_window(driver).save(PICTURES / "window.png", optimize=True)
    open_example(driver, "compare")
    driver.window.drawer.open_tab("Sweep")
    run_event_loop(100)
    wait_until(lambda: not driver.window.drawer.current_tab.is_busy)
    capture_window(driver).save(PICTURES / "compare.png", optimize=True)
    driver.window.drawer.open_tab(None)
    frames = [
        frame.resize((ANIMATION_WIDTH, ANIMATION_WIDTH * 9 // 16), Image.Resampling.LANCZOS)
        for frame in record_animation(driver)
    ]

# One palette for all frames lets each store only what changed.
strip = Image.fromarray(np.concatenate(frames[::8]))
palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(PICTURES / "live.gif", save_all=True, append_images=rest, duration=FRAME_MS, loop=0, optimize=True)
