import csv
import errno
import subprocess
import sys

import numpy as np
import pytest

from modescope.engine.cluster.registry import METHODS
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.table import Role
from modescope.engine.files.project_file import save_project
from modescope.engine.files.reading import read_file
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View
from modescope.main import run_command

EXPECTED_LABELS = [0] * 60 + [1] * 40


@pytest.fixture(autouse=True)
def blobs(tmp_path, monkeypatch):
    """Two groups, 5 apart in `a`, in the working directory. `b` is in far larger units, and `c` is noise."""
    monkeypatch.chdir(tmp_path)
    points = np.random.default_rng(0).normal(size=(100, 3)) * [0.3, 100, 0.3] + np.outer(EXPECTED_LABELS, [5, 1500, 0])
    rows = [f"{row:03},{a:.3f},{b:.1f},{c:.3f},{'uv'[EXPECTED_LABELS[row]]}\n" for row, (a, b, c) in enumerate(points)]
    (tmp_path / "in.csv").write_text("id,a,b,c,kind\n" + "".join(rows))


@pytest.fixture
def run_cluster(capsys, tmp_path):
    """Run the command, and return its standard output and the label file's rows."""

    def run_command_line(arguments):
        assert run_command(["cluster", *arguments.split(), "--labels", "out.csv"]) == 0
        with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
            return capsys.readouterr().out, list(csv.DictReader(file))

    return run_command_line


def get_labels(rows):
    return [int(row["cluster"]) for row in rows]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_clusters_and_reports_its_settings(run_cluster, method):
    output, rows = run_cluster(f"in.csv --method {method} --columns a,b")
    assert get_labels(rows) == EXPECTED_LABELS
    assert rows[7]["id"] == "007"
    assert all(
        part in output for part in ["“a” and “b”, standardised", "Chosen from the data", "2 clusters", "ARI 1.000"]
    )


def test_a_given_sigma_is_in_the_datas_units_unless_scaled(run_cluster):
    output, rows = run_cluster("in.csv --columns a,b --sigma 0.5")
    assert "own units" in output and max(get_labels(rows)) > 20
    assert get_labels(run_cluster("in.csv --columns a,b --sigma 0.5 --scale standard")[1]) == EXPECTED_LABELS


def test_c_and_the_outlier_fraction_are_one_setting(run_cluster):
    rows = run_cluster("in.csv --method svc --columns 2,4 --sigma 1 --C 0.05")[1]
    assert rows == run_cluster("in.csv --method svc --columns a,c --sigma 1 --outlier-share 0.2")[1]
    assert 10 <= sum(row["outlier"] == "1" for row in rows) <= 20


def test_weights_samples_and_components_take_effect(run_cluster, tmp_path):
    (tmp_path / "w.csv").write_text("a,w\n0,1\n1,3\n")
    run_cluster("w.csv --weights w --sigma 100 --cluster-table table.csv")
    assert read_file("table.csv").table.columns[3].numbers == pytest.approx([0.75], abs=1e-3)
    output, rows = run_cluster("in.csv --sigma 0.5 --scale standard --components 1 --sample 50")
    assert get_labels(rows) == EXPECTED_LABELS and "sample of 50" in output and "1 principal component" in output


def test_project_settings_apply_to_another_file_and_edits_to_the_project(run_cluster, tmp_path):
    roles = (Role.PASSTHROUGH, Role.COORDINATE, Role.PASSTHROUGH, Role.COORDINATE, Role.CLASS)
    dataset = Dataset.from_table(read_file("in.csv").table, roles)
    dataset = dataset.apply_edit(Edit(np.array([100]), None, np.array([[50.0, 50.0]])))
    save_project("p.modescope", Project(dataset, (Analysis(METHODS["mean-shift"](sigma=1.0)),), View()))
    assert get_labels(run_cluster("p.modescope")[1]) == [*EXPECTED_LABELS, 2]
    (tmp_path / "other.csv").write_text("c,b,a\n0,0,0\n0,900,0.5\n0,0,9\n")
    assert get_labels(run_cluster("other.csv --settings p.modescope")[1]) == [0, 0, 1]
    assert get_labels(run_cluster("other.csv --settings p.modescope --sigma 20")[1]) == [0, 0, 0]


def test_a_projects_bandwidth_matrix_follows_its_columns_by_name(run_cluster, tmp_path):
    wide_in_x = METHODS["mean-shift"](sigma=1.0, shape=((100.0, 0.0), (0.0, 0.01)))
    save_project("p.modescope", Project(Dataset.from_points(np.ones((1, 2))), (Analysis(wide_in_x),), View()))
    (tmp_path / "other.csv").write_text("y,x\n0,0\n0,5\n5,0\n")
    assert get_labels(run_cluster("other.csv --settings p.modescope")[1]) == [0, 0, 1]


def test_skipped_rows_are_counted_and_stay_in_the_label_file(run_cluster, tmp_path):
    (tmp_path / "gaps.csv").write_text("x,y\n1,2\nNA,2\n1,oops\n1.1,2\n")
    output, rows = run_cluster("gaps.csv --sigma 1")
    assert [row["cluster"] for row in rows] == ["0", "", "", "0"]
    assert "Skipped 2 rows" in output and "line 4" in output


def test_ambiguity_error_names_the_flags_that_resolve_it(run_cluster, tmp_path, capsys):
    (tmp_path / "odd.csv").write_text('x\n"1,234"\n"2,345"\n')
    assert run_command(["cluster", "odd.csv"]) == 2
    assert "--decimal point or --decimal comma" in capsys.readouterr().err
    assert get_labels(run_cluster("odd.csv --decimal comma --sigma 5")[1]) == [0, 0]
    assert get_labels(run_cluster("odd.csv --decimal point --sigma 5")[1]) == [0, 1]


def test_a_plot_is_written(run_cluster, tmp_path):
    run_cluster("in.csv --columns c,a --sigma 1 --plot plot.svg")
    assert ">c</text>" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("absent.csv", "absent.csv"),
        ("in.csv --columns a,z", "no column “z”"),
        ("in.csv --columns a,2", "twice"),
        ("in.csv --header-line 500", "no numbers below line 500"),
        ("in.csv --columns kind", "holds text"),
        ("in.csv --sigma 0", "positive"),
        ("in.csv --sigma wide", "--sigma"),
        ("in.csv --method svc --C 0.001", "at least 1/100"),
        ("in.csv --C 1", "does not take --C"),
        ("in.csv --method svc --kernel biweight", "does not take --kernel"),
        ("in.csv --method svc --weights id", "cannot use the weights"),
        ("in.csv --columns a,b --weights a", "both"),
        ("in.csv --components 9", "9 components"),
        ("in.csv --settings in.csv", "not a Modescope project"),
        ("in.csv --cluster-table ./in.csv", "It is the input"),
        ("in.csv --cluster-table out.csv", "two outputs"),
        ("in.csv --plot absent/plot.png", "folder does not exist"),
        ("in.csv --plot plot.bmp", ".png"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(tmp_path, capsys, arguments, expected_message):
    (tmp_path / "out.csv").write_text("older")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run_command(["cluster", *arguments.split(), "--labels", "out.csv"]) == 2
    output = capsys.readouterr()
    assert expected_message in output.err and output.err.count("\n") == 1 and not output.out
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("contents", "expected_message"),
    [(f"x,y,note\n1,2,{'a' * 40_000}\n", "at most 32,767"), ("x\n" + "1\n2\n" * 2**19, "at most 1,048,575 rows")],
    ids=["long cell", "many rows"],
)
def test_table_that_exceeds_a_workbook_is_rejected_before_the_fit(
    tmp_path, capsys, monkeypatch, contents, expected_message
):
    monkeypatch.setattr("modescope.engine.cli.cluster.run_analysis", lambda *_, **__: pytest.fail("The fit started."))
    (tmp_path / "large.csv").write_text(contents)
    assert run_command(["cluster", "large.csv", "--sigma", "1", "--labels", "out.xlsx"]) == 2
    assert expected_message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "large.csv"]


def test_failure_of_the_last_output_writes_none(tmp_path, capsys, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("modescope.engine.cli.outputs.write_figure", raise_disk_full)
    assert run_command(["cluster", "in.csv", "--sigma", "1", "--labels", "out.csv", "--plot", "plot.png"]) == 2
    assert capsys.readouterr().err == "modescope: Cannot write plot.png: No space left on device.\n"
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_command_imports_no_gui_or_slow_library():
    code = (
        "import sys; from modescope.main import run_command;"
        "assert run_command(['cluster', 'in.csv', '--labels', 'out.csv']) == 0;"
        "assert not {'PySide6', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_project_missing_value_applies_to_another_file(run_cluster, tmp_path):
    analyses = (Analysis(METHODS["mean-shift"](sigma=1.0)),)
    save_project("p.modescope", Project(Dataset.from_points(np.ones((1, 2))), analyses, View(), missing_value=-999.0))
    (tmp_path / "other.csv").write_text("x,y\n0,0\n0,-999\n0,0.5\n")
    assert [row["cluster"] for row in run_cluster("other.csv --settings p.modescope")[1]] == ["0", "", "0"]


def test_automatic_sigma_is_reselected_when_the_scaling_changes(run_cluster):
    dataset = Dataset.from_table(
        read_file("in.csv").table, (Role.PASSTHROUGH, *[Role.COORDINATE] * 2, *[Role.PASSTHROUGH] * 2), True
    )
    analysis = Analysis(METHODS["mean-shift"](sigma=0.3), automatic_settings=frozenset({"sigma"}))
    save_project("p.modescope", Project(dataset, (analysis,), View()))
    assert get_labels(run_cluster("p.modescope --scale none")[1]) == EXPECTED_LABELS
