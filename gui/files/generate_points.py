"""Generates points, as a new project or as an addition to the open dataset."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QWidget

from modescope.engine.core.types import Points
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.generators import SHAPE_GENERATORS
from modescope.engine.project.model import Analysis
from modescope.engine.scene.extents import compute_bounding_extent, compute_pixel_size, get_corners
from modescope.engine.scene.shapes import Viewport
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.generator import GeneratorDialog, GeneratorSettings
from modescope.gui.files.opener import DocumentOpener
from modescope.gui.files.task_queue import FileTask, FileTaskQueue
from modescope.gui.model.document import create_project


def open_generator_dialog(session: Session, window: QWidget, task_queue: FileTaskQueue, opener: DocumentOpener) -> None:
    document = session.document

    def open_as_new_project(settings: GeneratorSettings) -> None:
        analyses = tuple(Analysis(type(analysis.method)()) for analysis in document.analyses)
        title = SHAPE_GENERATORS[settings.shape].title
        opener.open_new_project(
            title, lambda: replace(create_project(Dataset.from_points(settings.generate_points())), analyses=analyses)
        )

    def add_to_document(settings: GeneratorSettings) -> None:
        viewport = session.viewports[document.active_index]
        task_queue.enqueue_task(
            FileTask(
                "Generating points",
                lambda _: _scale_to_viewport(settings.generate_points(), viewport),
                document.add_points,
            )
        )

    dialog = GeneratorDialog(window, can_add=not document.plane.is_line)
    dialog.settings_chosen.connect(
        lambda settings, should_add: add_to_document(settings) if should_add else open_as_new_project(settings)
    )
    dialog.open()


def _scale_to_viewport(points: Points, viewport: Viewport) -> Points:
    """Scale `points` to fit `viewport`, preserving their on-screen aspect ratio for any axis units."""
    low, high = get_corners(compute_bounding_extent(points))
    pixels_per_unit = (np.array([viewport.width, viewport.height]) / (high - low)).min()
    centre = np.mean(get_corners(viewport.extent), axis=0)
    scaled: Points = centre + (points - (low + high) / 2) * pixels_per_unit * compute_pixel_size(viewport)
    return scaled
