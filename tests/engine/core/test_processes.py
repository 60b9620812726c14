"""The engine in forked workers, late threads and exit handlers. Each test runs a script in a fresh interpreter."""

import subprocess
import sys
import textwrap

import pytest

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")

PREAMBLE = """
import atexit, multiprocessing, threading
import numpy as np
from modescope.engine import MeanShift
from modescope.engine.core import parallel
from modescope.engine.files.cloud import read_cloud

parallel.CPU_COUNT = 2

def count_clusters():
    points = np.random.default_rng(0).normal(size=(20_000, 2)) + 10 * (np.arange(20_000) % 2)[:, None]
    return len(set(MeanShift(sigma=1).fit(points).labels_))

def count_points():
    return len(read_cloud("points.csv", ["x", "y"]).points)

def call_in_worker(start_method, function):
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        try:
            return pool.apply_async(function).get(timeout=200)
        except RuntimeError as error:
            return error
"""


@pytest.fixture
def run_script(tmp_path):
    (tmp_path / "points.csv").write_text("x,y\n0,0\n0,1\n9,9\n")

    def run(code):
        (tmp_path / "script.py").write_text(PREAMBLE + textwrap.dedent(code))
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "script.py"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run


@needs_fork
def test_forked_worker_fits_on_threads_of_its_own(run_script):
    script = """
        def meet_in_two_threads():
            barrier = threading.Barrier(2, timeout=60)
            return sorted(parallel.map_chunks(lambda start, stop: barrier.wait(), 2, 1))

        print(count_clusters(), call_in_worker("fork", count_clusters), call_in_worker("fork", meet_in_two_threads))
    """
    assert run_script(script) == ["2 2 [0, 1]"]


@needs_fork
def test_fork_waits_for_a_thread_that_is_compiling(run_script):
    script = """
        from numba.core.compiler_lock import global_compiler_lock
        import os
        locked, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)

        def hold_lock():
            with global_compiler_lock:
                locked.set()
                forking.wait()

        threading.Thread(target=hold_lock).start()
        locked.wait()
        print(call_in_worker("fork", count_clusters))
    """
    assert run_script(script) == ["2"]


@needs_fork
def test_worker_reads_a_file_unless_it_was_forked_after_polars_started(run_script):
    script = """
        if __name__ == "__main__":
            import polars
            print(call_in_worker("fork", count_points), count_points())
            print(call_in_worker("forkserver", count_points), call_in_worker("spawn", count_points))
            print(call_in_worker("fork", count_points))
    """
    before, other_methods, after = run_script(script)
    assert (before, other_methods) == ("3 3", "3 3")
    assert "forked" in after and "spawn" in after


@pytest.mark.parametrize("first_fit", ["", "count_clusters(); count_points()"])
def test_fit_and_read_work_after_the_main_thread_has_ended(run_script, first_fit):
    script = f"""
        def report():
            if threading.current_thread().name == "late":
                threading.main_thread().join()
            print(count_clusters(), count_points())

        {first_fit}
        atexit.register(report)
        threading.Thread(target=report, name="late").start()
    """
    assert run_script(script) == ["2 3", "2 3"]


@needs_fork
def test_forked_worker_reads_numeric_arrays_and_projects_after_polars_started(run_script):
    script = """
        from modescope.engine.project.model import Analysis, Project
        from modescope.engine.cluster.registry import METHODS
        from modescope.engine.scene.view import View
        from modescope.engine.files.project_file import load_project, save_project
        from modescope.engine.files.reading import read_file

        def count_rows():
            return len(read_file("points.npy").get_dataset()), len(load_project("points.modescope").dataset)

        count_points()
        np.save("points.npy", np.random.default_rng(0).normal(size=(50, 2)))
        project = Project(read_file("points.npy").get_dataset(), (Analysis(METHODS["mean-shift"](sigma=1.0)),), View())
        save_project("points.modescope", project)
        print(call_in_worker("fork", count_rows))
    """
    assert run_script(script) == ["(50, 50)"]
