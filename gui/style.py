"""The palette, style sheet and icons for a scene theme."""

from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer

from modescope.engine.scene.shapes import Colour
from modescope.engine.scene.theme import Theme

_ICON_SIZES = (16, 22, 32, 44, 64)


def blend_with_background(theme: Theme, fraction: float, target_colour: Colour | None = None) -> QColor:
    """Interpolate by `fraction` from the background colour to `target_colour`, by default the foreground."""
    pairs = zip(theme.background, target_colour or theme.foreground, strict=True)
    return QColor(*(round(background + fraction * (target - background)) for background, target in pairs))


def _get_icon_path(name: str) -> Path:
    return Path(str(files("modescope.resources") / "icons" / f"{name}.svg"))


def _format_icon_url(name: str) -> str:
    """A style sheet cannot recolour an image, so these are drawn in colours that suit both themes."""
    return f'url("{_get_icon_path(name).as_posix()}")'


def load_icon(name: str, theme: Theme) -> QIcon:
    svg_source = _get_icon_path(name).read_text(encoding="utf-8")
    icon = QIcon()
    for mode, contrast in ((QIcon.Mode.Normal, 0.9), (QIcon.Mode.Disabled, 0.3)):
        renderer = QSvgRenderer(
            QByteArray(svg_source.replace("currentColor", blend_with_background(theme, contrast).name()).encode())
        )
        for size in _ICON_SIZES:
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                renderer.render(painter)
            icon.addPixmap(pixmap, mode)
    return icon


def build_palette(theme: Theme) -> QPalette:
    role, palette = QPalette.ColorRole, QPalette(blend_with_background(theme, 0.05), blend_with_background(theme, 0.04))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), blend_with_background(theme, 1)),
        ((role.Base, role.ToolTipBase, role.HighlightedText), blend_with_background(theme, 0)),
        ((role.AlternateBase,), blend_with_background(theme, 0.035)),
        ((role.PlaceholderText,), blend_with_background(theme, 0.62)),
        ((role.Mid,), blend_with_background(theme, 0.2)),
        ((role.Highlight, role.Accent, role.Link), QColor(*theme.accent)),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, colour)
    for colour_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, blend_with_background(theme, 0.4))
    return palette


def build_style_sheet(theme: Theme) -> str:
    separator, border, hover, muted = (
        blend_with_background(theme, fraction).name() for fraction in (0.16, 0.32, 0.1, 0.68)
    )
    accent, accent_tint, background = (
        QColor(*theme.accent).name(),
        blend_with_background(theme, 0.16, theme.accent).name(),
        blend_with_background(theme, 0).name(),
    )
    return f"""
        QMainWindow::separator, QSplitter::handle {{ background: {separator}; width: 1px; height: 1px; }}
        QToolBar {{ border: none; border-right: 1px solid {separator}; padding: 4px 3px; spacing: 1px; }}
        QToolBar::separator {{ background: {separator}; height: 1px; margin: 4px 6px; }}
        QToolBar QToolButton {{ min-width: 48px; font-size: 11px; }}
        QToolBar QToolButton, QToolButton#flat {{ border: 1px solid transparent; border-radius: 5px; padding: 2px; }}
        QToolBar QToolButton:hover, QToolButton#flat:hover {{ background: {hover}; }}
        QToolBar QToolButton:checked {{ background: {accent_tint}; }}
        QToolBar QToolButton:focus, QToolButton#flat:focus, QToolButton#heading:focus {{ border-color: {accent}; }}
        QToolButton#heading {{
            border: 1px solid transparent; border-top-color: {separator}; padding: 5px 0 3px; font-weight: 600;
        }}
        QPushButton#segment {{
            border: 1px solid {separator}; border-radius: 5px; padding: 6px 4px; background: {background}; outline: 0;
        }}
        QPushButton#segment:hover {{ background: {hover}; }}
        QPushButton#segment:focus {{ border-color: {accent}; }}
        QPushButton#segment:checked {{ background: {accent}; border-color: {accent}; color: {background}; }}
        QToolButton#switch {{
            border: 1px solid {separator}; border-radius: 4px; padding: 2px 3px; background: {background};
        }}
        QToolButton#switch[popupMode="MenuButtonPopup"] {{ padding-right: 17px; }}
        QToolButton#switch:hover {{ background: {hover}; }}
        QToolButton#switch:checked {{ background: {accent_tint}; color: {accent}; }}
        QToolButton#switch:focus {{ border-color: {accent}; }}
        QToolButton#switch::menu-button {{ border: none; border-left: 1px solid {separator}; width: 15px; }}
        QCheckBox::indicator {{
            width: 13px; height: 13px; border: 1px solid {border}; border-radius: 3px; background: {background};
        }}
        QCheckBox::indicator:checked {{
            border-color: {accent}; background: {accent_tint}; image: {_format_icon_url("tick")};
        }}
        QCheckBox::indicator:disabled {{ border-color: {separator}; background: transparent; }}
        QRadioButton::indicator {{
            width: 12px; height: 12px; border: 1px solid {border}; border-radius: 7px; background: {background};
        }}
        QRadioButton::indicator:checked {{ width: 6px; height: 6px; border: 4px solid {accent}; }}
        QLineEdit, QAbstractSpinBox {{ border: 1px solid {border}; border-radius: 3px; padding: 2px; }}
        QLineEdit:focus, QAbstractSpinBox:focus {{ border-color: {accent}; }}
        QLineEdit:disabled, QAbstractSpinBox:disabled {{ border-color: {separator}; }}
        QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: none; width: 18px; }}
        QAbstractSpinBox::up-button:hover, QAbstractSpinBox::down-button:hover {{ background: {hover}; }}
        QAbstractSpinBox::up-arrow {{ image: {_format_icon_url("up")}; width: 10px; height: 10px; }}
        QAbstractSpinBox::down-arrow {{ image: {_format_icon_url("down")}; width: 10px; height: 10px; }}
        QLabel#quiet {{ color: {muted}; }}
        QLabel#symbol {{ font-size: 16px; font-weight: 600; }}
        QFrame#banner {{ background: {accent_tint}; border-bottom: 1px solid {separator}; }}
        QFrame#strip, QStatusBar {{ border-top: 1px solid {separator}; }}
        QStatusBar::item {{ border: none; }}
        QSlider {{ min-height: 18px; }}
        QSlider::groove:horizontal {{ height: 4px; border-radius: 2px; background: {separator}; }}
        QSlider::sub-page:horizontal {{ border-radius: 2px; background: {accent}; }}
        QSlider::sub-page:horizontal:disabled {{ background: {separator}; }}
        QSlider::handle:horizontal {{
            width: 12px; margin: -6px 0; border: 2px solid {accent}; border-radius: 8px; background: {background};
        }}
        QSlider::handle:horizontal:focus {{ background: {accent}; }}
        QSlider::handle:horizontal:disabled {{ border-color: {separator}; }}
        QProgressBar {{ border: none; border-radius: 3px; background: {separator}; max-height: 6px; }}
        QProgressBar::chunk {{ border-radius: 3px; background: {accent}; }}
    """
