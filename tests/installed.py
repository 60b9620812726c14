"""Check an installed Modescope from outside the checkout, given a list of the files that it must hold."""

import os
import subprocess
import sys
from importlib.metadata import files, version
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PySide6.QtCore import QStandardPaths, QTimer
from PySide6.QtWidgets import QApplication

from modescope.gui.application import configure_application
from modescope.gui.main_window import MainWindow

shipped = {path.as_posix() for path in files("modescope") if path.suffix != ".pyc"}
missing = {f"modescope/{name}" for name in Path(sys.argv[1]).read_text().split()} - shipped
assert not missing, f"The wheel lacks {sorted(missing)}"

launcher = Path(sys.executable).with_name("modescope-gui")
assert subprocess.check_output([launcher, "--version"], text=True) == f"modescope {version('modescope')}\n"

Path("points.csv").write_text("x,y\n0,0\n0,1\n1,0\n9,9\n9,8\n")
command = [Path(sys.executable).with_name("modescope"), "cluster", "points.csv", "--sigma", "1"]
subprocess.run([*command, "--labels", "labels.csv", "--plot", "plot.pdf"], check=True)
assert [line[-1] for line in Path("labels.csv").read_text(encoding="utf-8-sig").split()[1:]] == list("00011")
assert Path("plot.pdf").read_bytes().startswith(b"%PDF")

QStandardPaths.setTestModeEnabled(True)
application = QApplication([])
configure_application(application)
window = MainWindow()
window.canvas_area.active_canvas.painted.connect(lambda frame: frame.state.clustering and application.exit(0))
window.show()
window.file_actions.open_initial_document(None)
QTimer.singleShot(300_000, lambda: application.exit(1))
status = application.exec()
window.session.shut_down()
assert status == 0, "The window never showed its first example clustered."
print(f"The installed window shows {window.status_bar.summary_label.text()}")
