import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from modescope.engine.cluster.registry import METHODS
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.edits import compute_row_ids, get_row_texts
from modescope.engine.data.table import CellType, Role
from modescope.engine.files.project_file import load_project, save_project
from modescope.engine.files.reading import read_text
from modescope.engine.project.model import Analysis, Project
from modescope.engine.project.schema import FORMAT_VERSION, AnalysisSchema
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.view import Layer, View


def build_edited_project():
    table = read_text(";a;b;c;w\n007;1,50;20;3;1\nµ;NA;1;1;1\n=1;2;50;1;2\nd;4;10;0;3\ne;5;70;2;1\n").table
    dataset = Dataset.from_table(
        table, (Role.CLASS, *[Role.COORDINATE] * 3, Role.WEIGHT), standardise=True, component_count=2
    )
    dataset = dataset.apply_edit(Edit(np.array([2]), dataset.coordinates[1:2], np.array([[0.1 + 0.2, 50, 1]])))
    dataset = dataset.apply_edit(Edit(np.array([3]), dataset.coordinates[2:3], None))
    dataset = dataset.apply_edit(Edit(np.array([7]), None, np.array([[9.0, 9, 9]])))
    analyses = (
        Analysis(
            METHODS["mean-shift"](sigma=0.5, kernel="biweight", shape=((2.0, 0.0), (0.0, 0.5))), frozenset({"sigma"})
        ),
        Analysis(METHODS["svc"](sigma=0.7, outlier_share=0.25, outliers="noise"), max_samples=3),
    )
    view = View(axes=(1, 0), layers=frozenset({Layer.BASINS}), extent=(0.0, 1.0, 2.0, 3.0), probe=(0.5, 0.25))
    return Project(dataset, analyses, view, "Try <b>this</b>.")


def build_format_2_project():
    """Every key that format 2 adds has a value other than its default."""
    project = build_edited_project()
    first, *others = project.dataset.table.columns
    cell_types = np.array([CellType.NUMBER, CellType.TEXT, CellType.TEXT, CellType.DATE, CellType.DURATION], np.uint8)
    table = replace(
        project.dataset.table, columns=(replace(first, cell_types=cell_types), *others), has_byte_order_mark=True
    )
    return replace(
        project,
        dataset=replace(project.dataset, table=table),
        missing_value=-999.0,
        active_side=1,
        inactive_layers=frozenset({Layer.TRAJECTORIES, Layer.DENSITY}),
        colour_anchors={1: ColourAnchors(np.array([[1.5, 20, 3], [5, 70, 2]]), np.array([11, 0]))},
    )


def read_manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("project.json"))


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def assert_projects_equal(project, other):
    assert (project.analyses, project.view, project.note) == (other.analyses, other.view, other.note)
    first, second = project.dataset, other.dataset
    assert (first.roles, first.table.names, first.transform.is_standardised) == (
        second.roles,
        second.table.names,
        second.transform.is_standardised,
    )
    assert [get_row_texts(first, row) for row in compute_row_ids(first)] == [
        get_row_texts(second, row) for row in compute_row_ids(second)
    ]
    for get_array in (
        lambda data: data.ids,
        lambda data: data.skipped_rows,
        lambda data: data.coordinates,
        lambda data: data.cloud.weights,
    ):
        np.testing.assert_array_equal(get_array(first), get_array(second))
    np.testing.assert_allclose(first.cloud.points, second.cloud.points, atol=1e-12)


def test_data_edits_transform_settings_and_view_round_trip(tmp_path):
    save_project(tmp_path / "a.modescope", build_edited_project())
    assert_projects_equal(load_project(tmp_path / "a.modescope"), build_edited_project())


def test_format_1_is_migrated_and_saved_as_the_current_format(tmp_path):
    migrated = load_project(Path(__file__).with_name("version_1.modescope"))
    save_project(tmp_path / "a.modescope", migrated)
    assert read_manifest(tmp_path / "a.modescope")["version"] == FORMAT_VERSION
    for project in (migrated, load_project(tmp_path / "a.modescope")):
        assert_projects_equal(project, build_edited_project())
        assert (project.active_side, project.colour_anchors, project.dataset.table.has_byte_order_mark) == (
            0,
            {},
            False,
        )
        assert project.get_layers(0) == project.get_layers(1) == {Layer.BASINS}


@pytest.mark.parametrize("count", [0, 1])
def test_points_added_to_an_empty_dataset_round_trip(tmp_path, count):
    dataset = Dataset.from_points(np.zeros((0, 2))).apply_edit(Edit(np.arange(count), None, np.ones((count, 2))))
    project = Project(dataset, (Analysis(METHODS["svc"]()),), View())
    save_project(tmp_path / "a.modescope", project)
    assert_projects_equal(load_project(tmp_path / "a.modescope"), project)


def test_newer_format_is_named_as_the_cause(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.modescope", "w") as archive:
        archive.writestr("project.json", json.dumps({"version": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="newer Modescope"):
        load_project(tmp_path / "a.modescope")


def test_cell_types_byte_order_mark_sides_and_colours_round_trip(tmp_path):
    expected = build_format_2_project()
    save_project(tmp_path / "a.modescope", expected)
    project = load_project(tmp_path / "a.modescope")
    assert_projects_equal(project, expected)
    assert (project.active_side, project.missing_value, project.dataset.table.has_byte_order_mark) == (1, -999, True)
    assert [project.get_layers(side) for side in (0, 1)] == [{Layer.TRAJECTORIES, Layer.DENSITY}, {Layer.BASINS}]
    assert project.dataset.table.columns[0].cell_types.tolist() == [1, 0, 0, 3, 6]
    assert list(project.colour_anchors) == [1]
    assert project.colour_anchors[1].palette_indices.tolist() == [11, 0]
    assert project.colour_anchors[1].coordinates.tolist() == [[1.5, 20, 3], [5, 70, 2]]


def test_saved_keys_are_those_of_format_2(tmp_path):
    """If this fails, the format has changed, and needs a new version and a migration."""
    save_project(tmp_path / "a.modescope", build_format_2_project())
    manifest = read_manifest(tmp_path / "a.modescope")
    columns = manifest.pop("columns")
    assert [column["role"] for column in columns] == ["class", "coordinate", "coordinate", "coordinate", "weight"]
    assert list(columns[0]) == ["name", "role", "numbers", "cells", "cell_types", "heading", "decimal", "decimals"]
    mean_shift = {
        "name": "mean-shift",
        "sigma": 0.5,
        "kernel": "biweight",
        "shape": [[2, 0], [0, 0.5]],
        "max_iter": 1000,
    }
    mean_shift |= dict.fromkeys(["min_prominence", "n_clusters", "min_cluster_size", "min_density"])
    svc = {"name": "svc", "sigma": 0.7, "outlier_share": 0.25, "labelling": "contour", "outliers": "noise"}
    svc |= {"level_ratio": 1, "min_cluster_size": None}
    assert manifest == {
        "version": 2,
        "rows": 5,
        "standardised": True,
        "components": 2,
        "note": "Try <b>this</b>.",
        "missing": -999,
        "byte_order_mark": True,
        "view": {"axes": [1, 0], "on_components": False, "extent": [0, 1, 2, 3], "probe": [0.5, 0.25]},
        "sides": [
            {
                "analysis": {"method": mean_shift, "automatic": ["sigma"], "sample": None, "C": None},
                "layers": ["field", "paths"],
                "has_colours": False,
            },
            {
                "analysis": {"method": svc, "automatic": [], "sample": 3, "C": None},
                "layers": ["basins"],
                "has_colours": True,
            },
        ],
        "active_side": 1,
        "source_rows": None,
    }


@pytest.mark.parametrize("method", METHODS.values())
def test_schema_has_every_setting_of_each_method(method):
    schema = AnalysisSchema.from_analysis(Analysis(method()))
    assert set(schema.method.__struct_fields__) == {field.name for field in fields(method)}


def test_numpy_scalars_and_large_integers_are_saved_as_numbers(tmp_path):
    method = METHODS["kernel-kmeans"](sigma=np.float64(0.1) * 3, n_clusters=np.int64(3), seed=2**70)
    project = replace(build_edited_project(), analyses=(Analysis(method),), view=View(extent=tuple(np.arange(4.0))))
    save_project(tmp_path / "a.modescope", project)
    assert_projects_equal(load_project(tmp_path / "a.modescope"), project)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"method": {"name": "os.system"}}, r"os\.system.*method\.name"),
        ({"method": {"name": "svc", "sigma": "1"}}, r"method\.sigma"),
        ({"method": {"name": "svc", "sigma": -1}}, "sigma"),
        ({"method": {"name": "svc", "q": 1}}, "unknown field `q`"),
        ({"automatic": ["q"]}, "automatic must list"),
        ({"sample": 0}, "sample"),
    ],
)
def test_invalid_setting_is_named(tmp_path, changes, cause):
    save_project(path := tmp_path / "a.modescope", build_edited_project())
    manifest = read_manifest(path)
    manifest["sides"][0]["analysis"] |= changes
    replace_member(path, "project.json", json.dumps(manifest))
    with pytest.raises(ValueError, match=cause):
        load_project(path)


@pytest.mark.parametrize(
    ("member", "content"),
    [("cell_types/0", bytes([0, 0, 0, 0, 99])), ("cell_types/0", bytes(4)), ("colours/1/palette_indices", b"\0\x0c")],
)
def test_out_of_range_codes_are_rejected(tmp_path, member, content):
    save_project(path := tmp_path / "a.modescope", build_format_2_project())
    replace_member(path, member, content)
    with pytest.raises(ValueError, match="damaged"):
        load_project(path)
