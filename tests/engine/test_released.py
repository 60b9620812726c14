"""Project files, generated scripts and documented examples from earlier releases keep working."""

import csv
import json
import re
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest

from modescope.engine.data.edits import compute_row_ids, get_row_texts
from modescope.engine.files.project_file import load_project, save_project
from modescope.main import run_command

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "released" / "format-1"
PROJECT_NAMES = ["compare", "degrees", "kernel-kmeans", "mean-shift"]


def read_records(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def normalise_cell(text):
    """Format 1's label files have the input's decimal commas, where CSV exports have decimal points."""
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)


@pytest.fixture(params=["as released", "saved again"])
def project_path(request, name, tmp_path):
    path = FORMAT_1 / f"{name}.modescope"
    if request.param == "as released":
        return path
    save_project(tmp_path / path.name, load_project(path))
    return tmp_path / path.name


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_project_opens_with_everything_that_was_saved(name, project_path):
    project = load_project(project_path)
    dataset, view = project.dataset, project.view
    with zipfile.ZipFile(FORMAT_1 / f"{name}.modescope") as archive:
        saved = json.loads(archive.read("project.json"))
        for key in ("centre", "scale", "components")[: 3 if saved["components"] else 2]:
            assert getattr(dataset.transform, key).tobytes() == archive.read(f"space/{key}")
    assert list(zip(dataset.table.names, dataset.roles, strict=True)) == [
        (column["name"], column["role"]) for column in saved["columns"]
    ]
    assert (len(dataset.table), dataset.transform.is_standardised) == (saved["rows"], saved["standardised"])
    assert (project.note, project.missing_value, project.active_side) == (saved["note"], saved["missing"], 0)
    analyses = [
        {
            "method": {"name": analysis.method.name, **vars(analysis.method)},
            "automatic": sorted(analysis.automatic_settings),
            "sample": analysis.max_samples,
        }
        for analysis in project.analyses
    ]
    assert json.loads(json.dumps(analyses)) == saved["analyses"]
    for side_index in range(len(analyses)):
        layers = sorted(project.get_layers(side_index))
        assert json.loads(json.dumps(vars(view) | {"layers": layers})) == saved["view"]
    # The label file escapes a formula with an apostrophe.
    assert [get_row_texts(dataset, row_id) for row_id in compute_row_ids(dataset)] == [
        [record[column].removeprefix("'") for column in dataset.table.names]
        for record in read_records(FORMAT_1 / f"{name}.labels.csv")
    ]


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_command_gives_the_released_rows_and_clusters(name, project_path, tmp_path):
    assert run_command(["cluster", str(project_path), "--labels", str(tmp_path / "labels.csv")]) == 0
    expected, actual = read_records(FORMAT_1 / f"{name}.labels.csv"), read_records(tmp_path / "labels.csv")
    for column in expected[0]:
        assert [normalise_cell(row[column]) for row in actual] == [normalise_cell(row[column]) for row in expected]


@pytest.mark.parametrize("name", ["from_example", "from_project", "from_table", "inline"])
def test_generated_script_sets_the_released_labels(name, monkeypatch):
    monkeypatch.chdir(FORMAT_1)
    labels = runpy.run_path(f"{name}.py")["labels"]
    assert labels.tolist() == np.loadtxt(f"{name}.expected.txt", dtype=int).tolist()


def test_python_examples_in_the_docs_run(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(100, 2)) * (1, 3) + np.repeat([[39, 190], [48, 217]], 50, axis=0)
    np.savetxt(tmp_path / "penguins.csv", rows, delimiter=",", header="bill_length_mm,flipper_length_mm", comments="")
    monkeypatch.chdir(tmp_path)
    variables = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.DOTALL):
        exec(code, variables)
    assert len(variables["modes"].cluster_centers_) == 2
    assert np.bincount(variables["labels"]).tolist() == [50, 50]
