"""The dialog that chooses a shape to generate."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QGridLayout, QRadioButton, QWidget

from modescope.engine.core.types import Points
from modescope.engine.data.generators import MAX_GENERATED_POINTS, SHAPE_GENERATORS, generate_points
from modescope.engine.scene.extents import compute_bounding_extent, get_corners
from modescope.gui.dialogs.form import PREVIEW_SPACING, Dialog, add_form_row, create_combo_box, create_form_layout
from modescope.gui.widgets.number_format import NumberFormat, build_integer_format

# Few enough to generate and paint at a number box's auto-repeat rate.
_MAX_PREVIEW_POINTS = 2000
_PREVIEW_SIZE, _DOT_DIAMETER = 260, 3.0
# About the width of a shape, which more noise would erase.
_MAX_NOISE = 10.0


@dataclass(frozen=True)
class GeneratorSettings:
    shape: str = next(iter(SHAPE_GENERATORS))
    point_count: int = 600
    noise: float = 0.15
    seed: int = 0

    def generate_points(self) -> Points:
        return generate_points(self.shape, self.point_count, self.noise, self.seed)


class _Preview(QFrame):
    def __init__(self) -> None:
        super().__init__(frameShape=QFrame.Shape.StyledPanel)
        self.setFixedSize(_PREVIEW_SIZE, _PREVIEW_SIZE)
        self.setToolTip(f"The shape, with up to {_MAX_PREVIEW_POINTS:,} points")
        self._dots: list[QPointF] = []

    def show_points(self, settings: GeneratorSettings) -> None:
        points = replace(settings, point_count=min(settings.point_count, _MAX_PREVIEW_POINTS)).generate_points()
        low, high = get_corners(compute_bounding_extent(points))
        pixels = _PREVIEW_SIZE * (0.5 + (points - (low + high) / 2) / (high - low).max() * (1, -1))
        self._dots = [QPointF(x, y) for x, y in pixels.tolist()]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(self.palette().highlight(), _DOT_DIAMETER, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(self._dots)
        super().paintEvent(event)


class GeneratorDialog(Dialog):
    settings_chosen = Signal(GeneratorSettings, bool)
    """The settings, and whether to append the points to the current dataset."""

    def __init__(self, parent: QWidget, can_add: bool) -> None:
        super().__init__(parent, "Generate points", "&Generate", "Make these points")
        form, defaults = create_form_layout(), GeneratorSettings()
        shapes = create_combo_box({name: shape.title for name, shape in SHAPE_GENERATORS.items()})
        self._shape_combo = add_form_row(form, "&Shape", shapes, "How the points are arranged")
        size = self.create_number_field(
            "Points", build_integer_format(1, MAX_GENERATED_POINTS, step=100), defaults.point_count
        )
        self._point_count_field = add_form_row(form, "&Points", size, "How many points to make")
        noise = self.create_number_field("Noise", NumberFormat((0, _MAX_NOISE), step=0.05), defaults.noise)
        self._noise_field = add_form_row(form, "&Noise", noise, "How far each point strays. A shape is about 10 wide.")
        seed = self.create_number_field("Seed", build_integer_format(0, 2**31 - 1), defaults.seed)
        self._seed_field = add_form_row(form, "S&eed", seed, "The same seed gives the same points")
        replace_button = add_form_row(
            form, "", QRadioButton("Start ane&w"), "Open the shape in place of the present points"
        )
        replace_button.setChecked(True)
        tooltip = "Draw the shape into the view, as large as fits. Undo takes it away."
        self._append_button = add_form_row(form, "", QRadioButton("&Add to the present points"), tooltip)
        self._append_button.setEnabled(can_add)
        self._preview = _Preview()
        grid = QGridLayout(self)
        grid.setHorizontalSpacing(PREVIEW_SPACING)
        grid.addLayout(form, 0, 0)
        grid.addWidget(self._preview, 0, 1)
        grid.addWidget(self.input_error_label, 1, 0, 1, 2)
        grid.addWidget(self.button_box, 2, 0, 1, 2)
        for signal in (shapes.currentIndexChanged, size.value_entered, noise.value_entered, seed.value_entered):
            signal.connect(self._update_preview)
        self.accepted.connect(lambda: self.settings_chosen.emit(self._get_settings(), self._append_button.isChecked()))
        self._update_preview()

    def _get_settings(self) -> GeneratorSettings:
        return GeneratorSettings(
            self._shape_combo.currentData(),
            int(self._point_count_field.value),
            self._noise_field.value,
            int(self._seed_field.value),
        )

    def _update_preview(self) -> None:
        self._preview.show_points(self._get_settings())
