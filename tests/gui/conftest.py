import pytest
from gui_driver import WindowDriver
from PySide6.QtCore import QSettings, QStandardPaths, QThread

from modescope.gui.application import configure_application
from modescope.gui.controllers.session import Session
from modescope.gui.main_window import MainWindow


@pytest.fixture(scope="session", autouse=True)
def application(qapp):
    configure_application(qapp)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's settings and autosaves, and from other tests'."""
    home = tmp_path_factory.mktemp("home")
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home))
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda kind: str(home / kind.name))


@pytest.fixture
def session(qtbot):
    session = Session()
    yield session
    session.shut_down()


@pytest.fixture
def window(qtbot):
    """A shown window with an empty document."""
    window = MainWindow()
    window.resize(1280, 720)
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    yield window
    window.document.history.setClean()
    window.close()
    window.session.shut_down()
    assert not any(thread.isRunning() for thread in window.findChildren(QThread))
    window.hide()
    window.deleteLater()


@pytest.fixture
def driver(qtbot, window):
    return WindowDriver(window)
