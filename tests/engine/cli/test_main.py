"""The program as a process: its options, its environment, its signals and its output streams."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import modescope.main
from modescope.engine.cli.parser import parse_arguments
from modescope.engine.core.version import VERSION

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals and pipes.")

TIMEOUT_SECONDS = 600
CLUSTER = ["cluster", "in.csv", "--sigma", "1"]
OUTPUTS = ["--cluster-table", "table.csv", "--labels", "labels.xlsx", "--plot", "plot.png"]
FILES = {"in.csv": "x,y\n0,0\n0,1\n9,9\n", "labels.xlsx": "older labels", "table.csv": "older table"}
# An audit hook raises the signal at an exact step, so that no test depends on timing.
SIGNAL_AT_EVENT = """
import signal, sys
def raise_at_event(event, arguments):
    if event == {event!r} and {text!r} in str(arguments):
        signal.raise_signal({number})
sys.addaudithook(raise_at_event)
"""


@pytest.fixture
def directory(tmp_path):
    """The working directory, which is also the directory for temporary files."""
    (tmp_path / "work").mkdir()
    for name, text in FILES.items():
        (tmp_path / "work" / name).write_text(text)
    return tmp_path / "work"


@pytest.fixture
def run_main(directory):
    """Run `main.py` in a fresh interpreter, after the code in `setup`."""

    def run(arguments, setup="", stdout=subprocess.PIPE, **variables):
        code = f"{setup}\nimport runpy; runpy.run_path({modescope.main.__file__!r}, run_name='__main__')"
        settings = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"], str(directory.parent))
        return subprocess.run(
            [sys.executable, "-c", code, *arguments],
            cwd=directory,
            env={**os.environ, **settings, "TMPDIR": str(directory), **variables},
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )

    return run


def read_directory(directory):
    return {path.name: path.read_text(errors="replace") for path in directory.iterdir()}


def assert_interrupted(result, name):
    lines = [line for line in result.stderr.splitlines() if "propagateSizeHints" not in line]
    assert (result.returncode, lines) == (128 + signal.Signals[name], [f"modescope: Interrupted by {name}."])


@pytest.mark.parametrize(
    ("arguments", "command", "file", "verbose"),
    [
        ("", "open", None, False),
        ("--verbose", "open", None, True),
        ("a.csv", "open", "a.csv", False),
        ("--verbose a.csv", "open", "a.csv", True),
        ("a.csv --verbose", "open", "a.csv", True),
        ("-- -a.csv", "open", "-a.csv", False),
        ("open cluster", "open", "cluster", False),
        ("compile", "compile", None, False),
        ("--verbose cluster a.csv", "cluster", "a.csv", True),
        ("cluster --missing -999 compile --verbose", "cluster", "compile", True),
    ],
)
def test_arguments_select_the_command(arguments, command, file, verbose):
    options = parse_arguments(arguments.split())
    assert (options.command, options.file, options.verbose) == (command, file and Path(file), verbose)


@pytest.mark.parametrize("arguments", ["cluster", "cluster a.csv --bad", "compile a.csv"])
def test_bad_usage_points_to_the_help_of_the_command(arguments):
    with pytest.raises(ValueError, match=f"See modescope {arguments.split()[0]} --help"):
        parse_arguments(arguments.split())


@pytest.mark.parametrize(("option", "expected"), [("--version", f"modescope {VERSION}\n"), ("--help", "cluster")])
def test_version_and_help_need_no_library(run_main, option, expected):
    result = run_main([option], setup="import sys; sys.modules.update(numpy=None, PySide6=None)")
    assert (result.returncode, result.stderr) == (0, "")
    assert expected in result.stdout


def test_verbose_logs_the_steps_and_keeps_the_report(run_main):
    quiet, verbose = run_main(CLUSTER), run_main([*CLUSTER, "--verbose"])
    assert (quiet.stderr, quiet.stdout) == ("", verbose.stdout)
    assert "Reading in.csv" in verbose.stderr and "Fitting" in verbose.stderr


def test_plot_is_the_same_whatever_the_matplotlib_configuration(run_main, directory):
    arguments, user_file = [*CLUSTER, "--plot", "plot.png"], directory.parent / "user.rc"
    assert run_main(arguments).returncode == 0
    expected = (directory / "plot.png").read_bytes()

    def check_plot(**variables):
        result = run_main(arguments, **variables)
        assert (result.returncode, result.stderr) == (0, "")
        assert (directory / "plot.png").read_bytes() == expected

    user_file.write_bytes("# Not UTF-8: µm\n".encode("cp1252"))
    check_plot(MPLBACKEND="module://matplotlib_inline.backend_inline", MATPLOTLIBRC=str(user_file))
    (directory / "matplotlibrc").write_text("backend: gtk4agg\ntext.usetex: True\naxes.grid: True\nfigure.dpi: 20\n")
    check_plot(MPLBACKEND="no such backend")


@posix_only
@pytest.mark.parametrize(
    ("name", "event", "text"),
    [
        ("SIGINT", "open", "termination"),
        ("SIGINT", "import", "argparse"),
        ("SIGINT", "import", "numpy._core._multiarray_umath"),
        ("SIGINT", "open", "in.csv"),
        ("SIGINT", "open", ".nbc"),
        ("SIGTERM", "open", ".modescope-"),
        ("SIGINT", "tempfile.mkstemp", ""),
        ("SIGTERM", "tempfile.mkstemp", ""),
        ("SIGHUP", "import", "matplotlib"),
    ],
)
def test_signal_gives_one_line_and_changes_no_file(run_main, directory, name, event, text):
    setup = SIGNAL_AT_EVENT.format(event=event, text=text, number=signal.Signals[name])
    assert_interrupted(run_main([*CLUSTER, *OUTPUTS], setup), name)
    assert read_directory(directory) == FILES


@posix_only
def test_signal_between_renames_lets_them_all_finish(run_main, directory):
    setup = SIGNAL_AT_EVENT.format(event="os.rename", text="labels.xlsx", number=signal.SIGTERM)
    assert_interrupted(run_main([*CLUSTER, *OUTPUTS], setup), "SIGTERM")
    files = read_directory(directory)
    assert set(files) == {*FILES, "plot.png"}
    assert not any(text.startswith("older") for text in files.values())


@posix_only
def test_signal_after_the_work_is_done_keeps_the_exit_status(run_main):
    result = run_main(["--version"], "import atexit, signal; atexit.register(signal.raise_signal, signal.SIGINT)")
    assert (result.returncode, result.stderr) == (0, "")


@posix_only
def test_hangup_is_ignored_under_nohup(run_main):
    setup = SIGNAL_AT_EVENT.format(event="open", text="in.csv", number=signal.SIGHUP)
    result = run_main(CLUSTER, f"{setup}\nsignal.signal(signal.SIGHUP, signal.SIG_IGN)")
    assert (result.returncode, result.stderr) == (0, "")


@posix_only
def test_signal_ends_the_window_and_cancels_its_write(run_main, directory):
    setup = """
import os, signal
from modescope.engine.core.parallel import get_cancel_event
from modescope.engine.core.atomic import write_atomically
from modescope.gui.files.actions import FileActions
from modescope.gui.files.task_queue import FileTask

def write(progress):
    with write_atomically("table.csv") as temporary:
        temporary.write_text("newer")
        os.kill(os.getpid(), signal.SIGTERM)
        get_cancel_event().wait()

task = FileTask("Writing", write, print, is_write=True)
FileActions.open_initial_document = lambda self, path: self.task_queue.enqueue_task(task)
"""
    assert_interrupted(run_main([], setup), "SIGTERM")
    assert read_directory(directory) == FILES


@posix_only
@pytest.mark.parametrize("arguments", [CLUSTER, ["--help"]])
def test_closed_pipe_ends_the_command_silently(run_main, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = run_main(arguments, stdout=pipe, PYTHONUNBUFFERED="")
    assert (result.returncode, result.stderr) == (141, "")
