"""The base class of the method panels."""

from collections.abc import Mapping
from typing import ClassVar

from modescope.engine.method import AnyMethod
from modescope.engine.scene.view import Layer
from modescope.gui.panels.controls import SettingsForm
from modescope.gui.widgets.collapsible_section import CollapsibleSection

MAX_INTEGER_SETTING = 100_000_000


class MethodPanel(SettingsForm):
    """A method's controls, and the layers and tabs that apply to it."""

    method: ClassVar[type[AnyMethod]]
    tooltip: ClassVar[str]
    layers: ClassVar[Mapping[Layer, tuple[str, str]]]
    """The title and the tooltip of each."""
    tab_titles: ClassVar[tuple[str, ...]]

    def add_section(self, title: str, tooltip: str) -> tuple[CollapsibleSection, SettingsForm]:
        """Add a collapsed section for advanced settings."""
        controls = SettingsForm(self.session)
        section = CollapsibleSection(title, tooltip, controls, expanded=False)
        self.form.addRow(section)
        self._refresh_callbacks.append(controls.refresh)
        return section, controls

    def add_postprocessing_section(self, tooltip: str) -> SettingsForm:
        """Add the section of post-processing settings. Its header shows whether any is enabled."""
        section, controls = self.add_section("Tidy up", tooltip)

        def refresh() -> None:
            active = any(self.get_setting(name) is not None for name in controls.optional_settings)
            section.header_button.setText("Tidy up (on)" if active else "Tidy up")

        self._refresh_callbacks.append(refresh)
        return controls
