"""The main window, which only creates and connects its components."""

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QMainWindow, QMenu, QToolBar, QVBoxLayout, QWidget

from modescope.gui.canvas.area import CanvasArea
from modescope.gui.commands import Commands
from modescope.gui.controllers.session import Session
from modescope.gui.controllers.theme_controller import ThemeController
from modescope.gui.files.actions import FileActions
from modescope.gui.help_menu import populate_help_menu
from modescope.gui.panels.banner import Banner
from modescope.gui.panels.methods import METHOD_PANELS
from modescope.gui.panels.parameter_dock import ParameterDock
from modescope.gui.panels.playback_bar import PlaybackBar
from modescope.gui.panels.status_bar import StatusBar
from modescope.gui.style import load_icon
from modescope.gui.tabs.drawer import TabDrawer
from modescope.gui.widgets.tab_order import set_tab_order_from_layout
from modescope.gui.window_layout import DrawerSplitter, restore_layout, save_layout


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.session = session = Session(self)
        self.document = session.document
        self.theme_controller = ThemeController(session, self)
        self.file_actions = FileActions(session, self)
        self.banner, self.canvas_area, self.playback_bar = Banner(session), CanvasArea(session), PlaybackBar(session)
        self.drawer = TabDrawer(session)
        self.parameter_dock = ParameterDock(session, self.file_actions.columns_action, self)
        self.status_bar = StatusBar(session, self.file_actions)
        self.commands = Commands(session, self.canvas_area, self.status_bar.cancel_unless_writing, self)
        self.setWindowIcon(load_icon("modescope", session.theme))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._build_layout()
        self._build_menus()
        restore_layout(self, self.splitter)
        for signal in (self.document.opened, self.document.history.cleanChanged, self.document.history.indexChanged):
            signal.connect(self._update_title)
        self.document.analyses_changed.connect(self._update_available_tabs)
        self.document.opened.connect(self._reopen_restored_tab)
        self.document.opened.connect(self._focus_canvas)
        self.parameter_dock.cluster_list.doubleClicked.connect(self.commands.zoom_to_selection_action.trigger)
        self.drawer.file_task_requested.connect(self.file_actions.task_queue.enqueue_task)
        self.drawer.status_posted.connect(self.file_actions.task_queue.show_status_message)
        # An override of `event` would hold the GIL, and so block the workers, while Qt paints the window.
        self.installEventFilter(self)
        self._update_title()
        restored_tab = self.drawer.current_title
        self._update_available_tabs()
        self._pending_tab = None if self.drawer.current_title else restored_tab
        self._focus_canvas()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.file_actions.request_close():
            event.ignore()
            return
        save_layout(self, self.splitter)
        self.session.shut_down()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """Let Space press the focused button, if there is one, instead of toggling playback."""
        # A dialog that opens during a drag consumes the mouse release event.
        if event.type() in (QEvent.Type.WindowBlocked, QEvent.Type.WindowDeactivate):
            self.document.end_gesture()
        # A spin box passes the focus to the window when a key is meant for the plot.
        if event.type() == QEvent.Type.FocusIn:
            self._focus_canvas()
        is_space = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Space
        if (
            is_space
            and event.type() == QEvent.Type.ShortcutOverride
            and isinstance(self.focusWidget(), QAbstractButton)
        ):
            event.accept()
            return True
        return False

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Qt also calls this when the focused control is hidden or disabled. The canvas then gets the focus."""
        focused = self.focusWidget()
        if focused is not None and not (focused.isVisible() and focused.isEnabled()):
            self._focus_canvas()
            return True
        set_tab_order_from_layout(
            self.canvas_area,
            self.parameter_dock,
            self.playback_bar,
            self.drawer,
            self.status_bar.cancel_button,
            self.status_bar.edit_status,
            self.banner,
        )
        return super().focusNextPrevChild(forward)

    def _build_layout(self) -> None:
        upper_pane = QWidget()
        layout = QVBoxLayout(upper_pane)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for widget, stretch in ((self.banner, 0), (self.canvas_area, 1), (self.playback_bar, 0)):
            layout.addWidget(widget, stretch)
        self.splitter = DrawerSplitter(upper_pane, self.drawer)
        self.setCentralWidget(self.splitter)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.parameter_dock)
        self.setStatusBar(self.status_bar)
        commands = self.commands
        toolbar = QToolBar("Tools", movable=False, iconSize=QSize(22, 22))
        toolbar.setObjectName("tools")
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        _add_action_groups(
            toolbar,
            list(commands.tool_actions.values()),
            [commands.fit_view_action, commands.compare_action],
            [commands.undo_action, commands.redo_action],
        )
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, toolbar)

    def _build_menus(self) -> None:
        commands = self.commands
        file_menu, edit_menu, view_menu, examples_menu, help_menu = (
            self.menuBar().addMenu(title) for title in ("&File", "&Edit", "&View", "E&xamples", "&Help")
        )
        self.file_actions.populate_file_menu(file_menu)
        selection_actions = [
            commands.select_all_action,
            commands.escape_action,
            commands.delete_action,
            self.status_bar.edit_status.revert_action,
        ]
        data_actions = [*self.file_actions.edit_actions, self.file_actions.columns_action]
        _add_action_groups(
            edit_menu,
            [commands.undo_action, commands.redo_action],
            list(commands.tool_actions.values()),
            selection_actions,
            data_actions,
        )
        edit_menu.addMenu(self.parameter_dock.sigma_controls.auto_menu)
        zoom_actions, compare_actions = (
            [
                commands.fit_view_action,
                commands.zoom_to_selection_action,
                commands.zoom_in_action,
                commands.zoom_out_action,
            ],
            [commands.compare_action, commands.switch_side_action],
        )
        _add_action_groups(
            view_menu,
            zoom_actions,
            compare_actions,
            list(self.drawer.tab_actions),
            [self.parameter_dock.toggleViewAction()],
        )
        view_menu.addMenu("Playback").addActions(list(self.playback_bar.transport_actions.values()))
        view_menu.addMenu("Theme").addActions(self.theme_controller.theme_actions.actions())
        self.file_actions.populate_examples_menu(examples_menu)
        populate_help_menu(help_menu, self)
        for menu in (file_menu, edit_menu, view_menu, examples_menu, help_menu):
            menu.setToolTipsVisible(True)

    def _update_title(self) -> None:
        self.setWindowTitle(f"{self.document.title.replace('[*]', '[*][*]')}[*] – Modescope")
        # Qt sends the title to the window system at each call, and a drag would call it at each move.
        if self.isWindowModified() != self.document.has_unsaved_changes:
            self.setWindowModified(self.document.has_unsaved_changes)

    def _focus_canvas(self) -> None:
        self.canvas_area.active_canvas.setFocus()

    def _reopen_restored_tab(self) -> None:
        """Open the restored tab if the empty document's method lacked it and the first opened document's has it."""
        title, self._pending_tab = self._pending_tab, None
        if self.drawer.current_title is None and title in METHOD_PANELS[self.document.analysis.method.name].tab_titles:
            self.drawer.open_tab(title)

    def _update_available_tabs(self) -> None:
        self.drawer.set_available_tabs(METHOD_PANELS[self.document.analysis.method.name].tab_titles)


def _add_action_groups(container: QMenu | QToolBar, *groups: list[QAction]) -> None:
    for index, group in enumerate(groups):
        if index:
            container.addSeparator()
        container.addActions(group)
