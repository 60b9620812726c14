"""The dialog that chooses a figure's format, size and resolution, beside a preview."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from PySide6.QtCore import QSettings, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QCheckBox, QFrame, QGridLayout, QWidget

from modescope.engine.render.figure import MAX_DPI, MAX_FIGURE_PIXELS, MIN_DPI, PRINT_DPI, SizeInches
from modescope.engine.scene.theme import DARK_THEME, LIGHT_THEME, Theme
from modescope.gui.dialogs.form import PREVIEW_SPACING, Dialog, add_form_row, create_combo_box, create_form_layout
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.number_format import NumberFormat, build_integer_format
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Job, Worker

FIGURE_FORMATS = {".png": "PNG image", ".pdf": "PDF document", ".svg": "SVG drawing"}
_UNITS_PER_INCH = {"cm": 2.54, "in": 1.0}
# The default spans two journal columns. The maximum is slightly larger than a poster.
_DEFAULT_SIZE_INCHES, _MAX_SIZE_INCHES = (7.0, 5.25), 50.0
_SIZE_FORMATS = {
    unit: NumberFormat((factor, _MAX_SIZE_INCHES * factor), step=0.5, unit=unit)
    for unit, factor in _UNITS_PER_INCH.items()
}
_PREVIEW_SIZE = QSize(520, 420)
# Small text is sharper when it is rendered larger and downscaled.
_OVERSAMPLING = 2


@dataclass(frozen=True)
class FigureSettings:
    suffix: str = ".png"
    size_inches: SizeInches | None = None
    """None uses a page's text width, and the height that the plot needs."""
    dpi: float = PRINT_DPI
    theme: Theme = LIGHT_THEME


class FigureDialog(Dialog):
    """Restores the last settings, so that the figures of one paper match."""

    settings_chosen = Signal(FigureSettings)

    def __init__(
        self, parent: QWidget, worker: Worker, create_render_task: Callable[[FigureSettings], Callable[[], QImage]]
    ) -> None:
        """`create_render_task` captures the window's state, and returns a function that renders it."""
        super().__init__(parent, "Export figure", "&Export…", "Choose a name, and write the figure")
        self._worker, self._create_render_task = worker, create_render_task
        form = create_form_layout()
        tooltip = "PNG is made of pixels. PDF and SVG stay sharp at any size, and their text can be edited."
        self._format_combo = add_form_row(form, "&Format", create_combo_box(FIGURE_FORMATS), tooltip)
        tooltip = "Make the figure as wide as a page’s text, and as tall as the plot needs"
        self._fit_page_checkbox = add_form_row(form, "Size", QCheckBox("Fit a &page’s width"), tooltip)
        self._size_fields = [
            add_form_row(form, label, self.create_number_field(label.lstrip("&"), _SIZE_FORMATS["in"], 1), tooltip)
            for label, tooltip in (("&Width", "The width in print"), ("&Height", "The height in print"))
        ]
        self._unit_combo = add_form_row(
            form, "&Unit", create_combo_box({"cm": "Centimetres", "in": "Inches"}), "The unit of the size"
        )
        dpi = self.create_number_field("Resolution", build_integer_format(MIN_DPI, MAX_DPI, 50, "dpi"), PRINT_DPI)
        tooltip = "Dots to the inch. In PDF and SVG it applies only where points are too many to draw one by one."
        self._dpi_field = add_form_row(form, "&Resolution", dpi, tooltip)
        tooltip = "Light suits paper, and dark suits slides"
        self._theme_combo = add_form_row(
            form, "&Colours", create_combo_box({"light": "Light", "dark": "Dark"}), tooltip
        )
        self._pixel_count_label = make_plain_label(style_name="quiet", wrap=True)
        form.addRow(self._pixel_count_label)
        self._preview = make_plain_label("Drawing…", wrap=True)
        self._preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._preview.setFrameShape(QFrame.Shape.StyledPanel)
        self._preview.setFixedSize(_PREVIEW_SIZE + QSize(12, 12))
        self._preview.setToolTip("The figure shows what the canvas shows. Pan and zoom there to frame it.")
        grid = QGridLayout(self)
        grid.setHorizontalSpacing(PREVIEW_SPACING)
        grid.addLayout(form, 0, 0)
        grid.addWidget(self._preview, 0, 1)
        grid.addWidget(self.input_error_label, 1, 0, 1, 2)
        grid.addWidget(self.button_box, 2, 0, 1, 2)
        self._restore_settings()
        self._unit_combo.currentIndexChanged.connect(lambda: self._show_size(self._get_size_inches()))
        self._dpi_field.value_entered.connect(self._update_pixel_count)
        self._format_combo.currentIndexChanged.connect(self._update_pixel_count)
        for signal in (
            self._fit_page_checkbox.toggled,
            self._theme_combo.currentIndexChanged,
            *(s.value_entered for s in self._size_fields),
        ):
            signal.connect(self.update_preview)
        # Not `finished`: a result that arrives just after it still requests a preview.
        self.destroyed.connect(worker.cancel)
        self.accepted.connect(self._commit_settings)
        self.update_preview()

    def update_preview(self) -> None:
        settings = self._get_settings()
        for control in (*self._size_fields, self._unit_combo):
            control.setEnabled(settings.size_inches is not None)
        width, height = settings.size_inches or _DEFAULT_SIZE_INCHES
        dpi = (
            _OVERSAMPLING
            * self.devicePixelRatio()
            * min(_PREVIEW_SIZE.width() / width, _PREVIEW_SIZE.height() / height)
        )
        task = self._create_render_task(replace(settings, dpi=max(dpi, MIN_DPI)))
        self._worker.replace_jobs(
            Job(task, self._show_preview, lambda error: self._preview.setText(format_error(error)))
        )
        self._update_pixel_count()

    def _show_preview(self, image: QImage) -> None:
        ratio = self.devicePixelRatio()
        scaled_image = image.scaled(
            _PREVIEW_SIZE * ratio, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
        scaled_image.setDevicePixelRatio(ratio)
        self._preview.setPixmap(QPixmap.fromImage(scaled_image))

    def _update_pixel_count(self) -> None:
        settings = self._get_settings()
        width, height = (round(side * settings.dpi) for side in settings.size_inches or _DEFAULT_SIZE_INCHES)
        is_too_large = width * height > MAX_FIGURE_PIXELS
        self.accept_button.setEnabled(not is_too_large)
        if is_too_large:
            self._pixel_count_label.setText(
                f"A figure has at most {MAX_FIGURE_PIXELS:,} pixels. Lower the size or the resolution."
            )
        elif settings.suffix != ".png":
            self._pixel_count_label.clear()
        else:
            self._pixel_count_label.setText(
                f"{width:,} × {height:,} pixels" if settings.size_inches else f"About {width:,} pixels wide"
            )

    def _get_settings(self) -> FigureSettings:
        theme = DARK_THEME if self._theme_combo.currentData() == "dark" else LIGHT_THEME
        size = None if self._fit_page_checkbox.isChecked() else self._get_size_inches()
        return FigureSettings(self._format_combo.currentData(), size, int(self._dpi_field.value), theme)

    def _get_size_inches(self) -> SizeInches:
        width, height = (field.value / _UNITS_PER_INCH[field.number_format.unit] for field in self._size_fields)
        return width, height

    def _show_size(self, size: SizeInches) -> None:
        unit = self._unit_combo.currentData()
        for field, inches in zip(self._size_fields, size, strict=True):
            field.number_format = _SIZE_FORMATS[unit]
            field.set_value(inches * _UNITS_PER_INCH[unit])

    def _restore_settings(self) -> None:
        stored_settings = QSettings()
        for key, box in (("format", self._format_combo), ("unit", self._unit_combo)):
            box.setCurrentIndex(max(box.findData(stored_settings.value(f"figure/{key}")), 0))
        size = stored_settings.value("figure/size")
        self._fit_page_checkbox.setChecked(not isinstance(size, QSizeF))
        self._show_size((size.width(), size.height()) if isinstance(size, QSizeF) else _DEFAULT_SIZE_INCHES)
        self._dpi_field.set_value(cast(int, stored_settings.value("figure/dpi", PRINT_DPI, int)))

    def _commit_settings(self) -> None:
        settings, stored_settings = self._get_settings(), QSettings()
        stored_settings.setValue("figure/format", settings.suffix)
        stored_settings.setValue("figure/unit", self._unit_combo.currentData())
        stored_settings.setValue("figure/size", settings.size_inches and QSizeF(*settings.size_inches))
        stored_settings.setValue("figure/dpi", settings.dpi)
        self.settings_chosen.emit(settings)
