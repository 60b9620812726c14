"""The dialog that previews a parsed table, and lets the user override the read options."""

import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QLocale, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from modescope.engine.data.dataset import Dataset
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import ImportResult
from modescope.engine.files.text.encoding import LEGACY_ENCODINGS, UNICODE_ENCODINGS, format_encoding
from modescope.gui.dialogs.columns import DatasetDialog
from modescope.gui.dialogs.form import PREVIEW_SPACING, add_form_row, create_combo_box, create_form_layout
from modescope.gui.dialogs.preview import MAX_PREVIEW_ROWS, PreviewModel
from modescope.gui.dialogs.roles import VALUES_SECTION
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.number_box import NumberField
from modescope.gui.widgets.number_format import build_integer_format, parse_number
from modescope.gui.workers.worker import Worker

_SEPARATOR_TITLES = {
    "comma": "Comma",
    "semicolon": "Semicolon",
    "tab": "Tab",
    "bar": "Vertical bar",
    "spaces": "Spaces",
    "wide-spaces": "Two spaces or more",
    "none": "None: there is one column",
}
_DECIMAL_SEPARATOR_TITLES = {"point": "Point, as in 1.5", "comma": "Comma, as in 1,5"}
_ENCODING_TITLES = {
    **{name: format_encoding(name) for name in (*UNICODE_ENCODINGS, *LEGACY_ENCODINGS) if name != "utf-8-sig"},
    "cp1257": "Baltic (cp1257)",
    "cp1258": "Vietnamese (cp1258)",
    "iso8859-2": "Central European (ISO 8859-2)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "euc_jp": "Japanese (EUC-JP)",
    "mac-roman": "Mac OS Roman",
    "cp850": "DOS Latin-1 (cp850)",
}
_MAX_HEADER_LINE = 100_000
# Three lines, so that the dialog fits a small screen.
_MAX_NOTES_LENGTH = 400
# Measuring every column of a wide table would stall the window.
_MAX_AUTOSIZED_COLUMNS, _AUTOSIZE_SAMPLE_ROWS = 30, 20


class ImportDialog(DatasetDialog):
    imported = Signal(ImportResult, Dataset)

    def __init__(
        self,
        parent: QWidget,
        worker: Worker,
        name: str,
        read_file: Callable[[ReadOptions], ImportResult],
        initial_result: ImportResult | None,
    ) -> None:
        """`read_file` runs in the worker. `initial_result` is its result for the default options, if known."""
        super().__init__(parent, worker, f"Import {name}", "&Import", "Open the table as it is shown here")
        self._read_file, self._import_result = read_file, initial_result
        self._requested_options = ReadOptions()
        """Only the user's overrides. The other options are detected again at each change."""
        self._ambiguity_label = make_plain_label(wrap=True)
        font = self._ambiguity_label.font()
        font.setBold(True)
        self._ambiguity_label.setFont(font)
        self._ambiguity_label.hide()
        self._notes_label = make_plain_label(wrap=True)
        self._form = create_form_layout()
        self._controls = self._add_controls()
        self._preview = self._build_preview()
        self._build_layout()
        self.accepted.connect(lambda: self.imported.emit(self._import_result, self.dataset))
        if initial_result is None:
            self._reload_file()
        else:
            self._show_import_result(initial_result)

    def show_error(self, error: Exception) -> None:
        super().show_error(error)
        if self._import_result is None:
            self.roles_model.load_columns((), ())
            self._notes_label.hide()

    def _add_controls(self) -> dict[str, QComboBox | NumberField]:
        """Return the controls, keyed by ReadOptions field name."""
        form = self._form
        header = self.create_number_field("Header line", build_integer_format(0, _MAX_HEADER_LINE, zero_text="None"), 0)
        sheet = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        controls: dict[str, QComboBox | NumberField] = {
            "sheet": add_form_row(form, "Sheet or &variable", sheet, "The part of the file that holds the table"),
            "encoding": add_form_row(
                form, "E&ncoding", create_combo_box(_ENCODING_TITLES), "Change this if the text looks garbled"
            ),
            "separator": add_form_row(
                form, "S&eparator", create_combo_box(_SEPARATOR_TITLES), "What stands between the cells of a row"
            ),
            "decimal": add_form_row(
                form,
                "&Decimal mark",
                create_combo_box(_DECIMAL_SEPARATOR_TITLES),
                "Settles numbers like 1,234, which can be read both ways",
            ),
            "header_line": add_form_row(
                form, "&Header line", header, "The line of the file that holds the columns’ names"
            ),
        }
        for option, control in controls.items():
            if isinstance(control, QComboBox):
                control.setCurrentIndex(-1)
                control.setPlaceholderText("Automatic")
                control.activated.connect(lambda _, name=option, box=control: self._set_option(name, box.currentData()))
        header.value_entered.connect(lambda line: self._set_option("header_line", int(line)))
        form.setRowVisible(sheet, False)
        missing_value_edit = QLineEdit(placeholderText="such as -999")
        add_form_row(
            form,
            "&Missing number",
            missing_value_edit,
            "A number that the file uses for “no value”. Such rows are skipped.",
        )
        missing_value_edit.setValidator(
            QRegularExpressionValidator(r"-?\d*([.,]\d*)?([eE][-+]?\d*)?", missing_value_edit)
        )
        missing_value_edit.textEdited.connect(self._set_missing_value)
        return controls

    def _build_preview(self) -> QTableView:
        preview = QTableView(wordWrap=False)
        preview.setTabKeyNavigation(False)
        preview.setModel(PreviewModel(self.roles_model))
        preview.setSelectionMode(QTableView.SelectionMode.NoSelection)
        preview.setToolTip(
            f"The first {MAX_PREVIEW_ROWS} rows, as they were understood. Cells that are not used are grey."
        )
        preview.verticalHeader().setDefaultSectionSize(self.roles_view.verticalHeader().defaultSectionSize())
        preview.horizontalHeader().setResizeContentsPrecision(_AUTOSIZE_SAMPLE_ROWS)
        return preview

    def _build_layout(self) -> None:
        self.roles_view.hideColumn(VALUES_SECTION)
        self.roles_view.horizontalHeader().setStretchLastSection(False)
        self.roles_view.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        left = QVBoxLayout()
        left.addLayout(self._form)
        left.addSpacing(8)
        left.addWidget(self.columns_panel, 1)
        grid = QGridLayout(self)
        grid.setHorizontalSpacing(PREVIEW_SPACING)
        grid.addWidget(self._ambiguity_label, 0, 0, 1, 2)
        grid.addLayout(left, 1, 0)
        grid.addWidget(self._preview, 1, 1)
        for row, widget in enumerate((self._notes_label, self.summary_label, self.button_box), 2):
            grid.addWidget(widget, row, 0, 1, 2)
        grid.setRowStretch(1, 1)
        grid.setColumnStretch(0, 4)
        grid.setColumnStretch(1, 5)
        self.resize(1000, 600)

    def _set_option(self, option: str, value: Any) -> None:
        if option == "sheet":
            self._requested_options = replace(self._requested_options, header_line=None)
        self._requested_options = replace(self._requested_options, **{option: value})
        self._reload_file()

    def _set_missing_value(self, text: str) -> None:
        _, is_complete = QLocale.c().toDouble(text.replace(",", "."))
        try:
            self._set_option("missing", parse_number(text) if is_complete else None)
        except ValueError as error:
            self._worker.cancel()
            self.dataset = None
            self.show_error(error)

    def _reload_file(self) -> None:
        self._import_result = None
        self.columns_panel.setEnabled(False)
        self.start_job("Reading…", partial(self._read_file, self._requested_options), self._show_import_result)

    def _show_import_result(self, result: ImportResult) -> None:
        self._import_result = result
        self._show_options(result)
        if result.ambiguity is not None:
            self._ambiguity_label.setText(result.ambiguity.message)
            self._ambiguity_label.show()
            self._controls[result.ambiguity.option_name].setFocus()
        self._notes_label.setText(textwrap.shorten(" ".join(result.file_notes), _MAX_NOTES_LENGTH, placeholder=" …"))
        self._notes_label.setVisible(bool(result.file_notes))
        self.columns_panel.setEnabled(True)
        self.load_dataset(result.get_dataset())
        for section in range(min(len(result.roles), _MAX_AUTOSIZED_COLUMNS)):
            self._preview.resizeColumnToContents(section)

    def _show_options(self, result: ImportResult) -> None:
        sheets = self._controls["sheet"]
        assert isinstance(sheets, QComboBox)
        if not sheets.count():
            for name in result.sheet_names:
                sheets.addItem(name, name)
        for option, control in self._controls.items():
            value = getattr(result.options, option)
            self._form.setRowVisible(control, value is not None)
            if isinstance(control, QComboBox):
                control.setCurrentIndex(control.findData(value))
            elif control.value != (value or 0):
                control.set_value(value or 0)
