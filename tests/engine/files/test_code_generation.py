from dataclasses import fields

import numpy as np
import pytest

import modescope.engine
from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.registry import METHODS
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.generators import generate_points
from modescope.engine.data.table import Role
from modescope.engine.density.bandwidth import decompose_bandwidth_matrix
from modescope.engine.examples import load_example
from modescope.engine.files.cloud import read_cloud
from modescope.engine.files.code_generation import generate_python_code
from modescope.engine.files.project_file import save_project
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View

SIGMA, SHAPE = decompose_bandwidth_matrix([[0.09, 0.03], [0.03, 0.05]])
BASIC_ANALYSIS = Analysis(MeanShiftMethod(sigma=0.4))
ANALYSES = [
    BASIC_ANALYSIS,
    Analysis(MeanShiftMethod(sigma=SIGMA, shape=SHAPE, n_clusters=3, min_density=0.1)),
    Analysis(MeanShiftMethod(sigma=np.float64(0.7), kernel="epanechnikov", min_cluster_size=20)),
    Analysis(SvcMethod(sigma=0.2, outlier_share=0.3, outliers="noise", labelling="spectral", level_ratio=0.9)),
    Analysis(SvcMethod(sigma=0.25, outlier_share=0.2), max_samples=100),
    Analysis(KernelKMeansMethod(sigma=0.3, n_clusters=9, seed=4)),
]


def generate_and_verify_code(dataset, analysis, source, *options):
    """Return the code, having run it and compared its labels with the window's."""
    code, namespace = generate_python_code(dataset, analysis, source, *options), {}
    exec(code, namespace)
    expected_labels = run_to_completion(
        run_analysis(analysis.method, dataset.cloud, max_samples=analysis.max_samples)
    ).clustering.labels
    assert expected_labels.max() > 0
    assert np.array_equal(namespace["labels"], expected_labels)
    return code


def move_first_point(dataset):
    return dataset.apply_edit(Edit(dataset.ids[:1], dataset.coordinates[:1], dataset.coordinates[:1] + 0.5))


@pytest.fixture
def edge_case_path(tmp_path):
    """A file with special characters in names, decimal commas, an empty cell, a sentinel, and weights."""
    rows = [
        f"{x:.3f};{100 * y:.2f};{x - y:.3f};{1 + i % 3}" for i, (x, y) in enumerate(generate_points("blobs", 240, 0, 0))
    ]
    rows[3], rows[7] = "1;;2;1", "-999;5;2;1"
    path = tmp_path / "it's {here}.csv"
    path.write_text("\n".join(["it's;C:\\new;µm {0};w", *rows]).replace(".", ","), encoding="utf-8")
    return path


@pytest.mark.parametrize("analysis", ANALYSES)
def test_generated_code_reproduces_the_labels_from_a_file(edge_case_path, analysis):
    result = read_file(edge_case_path, ReadOptions(missing=-999.0))
    dataset = Dataset.from_table(
        result.table, (*[Role.COORDINATE] * 3, Role.WEIGHT), standardise=True, component_count=2
    )
    code = generate_and_verify_code(dataset, analysis, edge_case_path, result.options)
    assert len(dataset) == 238
    assert "read_cloud(" in code
    assert len(code.splitlines()) < 30


def test_edited_points_are_inlined_instead_of_read_from_the_stale_file(edge_case_path):
    dataset = Dataset.from_table(
        read_file(edge_case_path).table, (Role.COORDINATE, Role.PASSTHROUGH, Role.COORDINATE, Role.WEIGHT)
    )
    assert "read_cloud" not in generate_and_verify_code(move_first_point(dataset), BASIC_ANALYSIS, edge_case_path)


def test_deleted_file_is_not_referenced(tmp_path):
    dataset = Dataset.from_points(generate_points("blobs", 50, 0, 0) * (1, 1e-7))
    assert "gone" not in generate_and_verify_code(dataset, BASIC_ANALYSIS, tmp_path / "gone.csv")


def test_example_is_referenced_until_it_is_edited():
    example = load_example("blobs")
    assert "load_example('blobs')" in generate_and_verify_code(example.dataset, example.analyses[0], None)
    assert "load_example" not in generate_and_verify_code(move_first_point(example.dataset), example.analyses[0], None)


def test_too_many_points_to_inline_require_a_saved_project(tmp_path):
    dataset, path = Dataset.from_points(generate_points("blobs", 6_000, 0, 0)), tmp_path / "work.modescope"
    save_project(path, Project(dataset, (BASIC_ANALYSIS,), View()))
    edited = move_first_point(dataset)
    with pytest.raises(ValueError, match="Save the project"):
        generate_python_code(edited, BASIC_ANALYSIS, path)
    save_project(path, Project(edited, (BASIC_ANALYSIS,), View()))
    assert "load_project(" in generate_and_verify_code(edited, BASIC_ANALYSIS, path)


@pytest.mark.parametrize("method", METHODS.values())
def test_every_setting_is_a_parameter_of_the_estimator_with_the_same_default(method):
    parameters = getattr(modescope.engine, method.estimator_name)().get_params()
    for field in fields(method):
        if field.name in ("shape", "seed"):
            assert {"shape": "bandwidth_matrix", "seed": "random_state"}[field.name] in parameters
        else:
            assert parameters[field.name] == field.default


def test_unknown_column_is_named_in_the_error(edge_case_path):
    with pytest.raises(ValueError, match=r"no column .z."):
        read_cloud(edge_case_path, ["w", "z"])
