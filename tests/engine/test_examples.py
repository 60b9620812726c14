import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.examples import EXAMPLES, load_example
from modescope.engine.method import Cloud


def cluster_example(name, added=(), analysis_index=0, method=None, **changes):
    project = load_example(name)
    points = np.vstack([project.dataset.cloud.points, *added])
    method = replace(method or project.analyses[analysis_index].method, **changes)
    return run_to_completion(run_analysis(method, Cloud(points, np.arange(len(points))))).clustering


def compute_cluster_sizes(name, **options):
    return np.bincount(cluster_example(name, **options).labels).tolist()


def compute_run_lengths(name, **options):
    """Return the run lengths of the labels. A generator emits its clusters consecutively."""
    labels = cluster_example(name, **options).labels
    return np.diff(np.flatnonzero(np.diff(labels, prepend=-2, append=-2))).tolist()


def probe_example(name, **changes):
    return cluster_example(name, **changes).probe_point(np.array(load_example(name).view.probe))


def sample_blob(x, y):
    return np.random.default_rng(0).normal((x, y), 0.2, (40, 2))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_has_a_note_points_and_no_unset_settings(example):
    project = load_example(example.name)
    assert len(re.findall(r"\.(?: |$)", project.note)) == 2
    assert len(project.dataset) == example.point_count
    assert not any(analysis.method.unset_settings for analysis in project.analyses)


def test_the_first_example_loads_no_heavy_library():
    code = (
        "import sys; from modescope.engine.examples import EXAMPLES, load_example; load_example(EXAMPLES[0].name);"
        "print(*{'sklearn', 'polars', 'matplotlib', 'scipy.spatial', 'scipy.sparse'} & set(sys.modules), end='')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""


def test_unknown_example_is_rejected():
    with pytest.raises(ValueError, match="blobs"):
        load_example("cubes")


def test_blob_count_responds_to_added_points_and_sigma():
    assert len(compute_cluster_sizes("blobs")) == 5
    assert len(compute_cluster_sizes("blobs", added=[sample_blob(6, -3.5)])) == 6
    assert len(compute_cluster_sizes("blobs", sigma=1.5)) < 5


def test_rings_merge_at_large_sigma_and_split_at_small_sigma():
    assert compute_run_lengths("rings") == [200, 300]
    assert compute_cluster_sizes("rings", sigma=3.0) == [500]
    assert len(compute_cluster_sizes("rings", sigma=0.12)) > 10


def test_svc_recovers_moons_and_added_points_merge_them():
    assert compute_run_lengths("moons") == [200, 200]
    assert (
        len(
            compute_cluster_sizes("moons", method=MeanShiftMethod(sigma=load_example("moons").analyses[0].method.sigma))
        )
        > 2
    )
    assert len(compute_cluster_sizes("moons", added=[sample_blob(-1.7, y) for y in (1.1, 1.6, 2.1)])) == 1


def test_anisotropic_clusters_need_a_bandwidth_matrix():
    assert compute_run_lengths("stretched") == [200, 200, 200]
    for sigma in np.geomspace(0.15, 2, 25):
        assert compute_cluster_sizes("stretched", shape=None, sigma=sigma)[:3] != pytest.approx([200, 200, 200], abs=30)


def test_epanechnikov_trajectory_terminates_exactly_and_gaussian_converges():
    assert len(compute_cluster_sizes("epanechnikov")) == 5
    assert "exactly" in probe_example("epanechnikov").summary
    assert len(probe_example("epanechnikov").trajectory) > 4
    assert "Converged" in probe_example("epanechnikov", kernel="gaussian").summary


def test_nonconvex_trajectory_cycles_and_gaussian_converges():
    probe = probe_example("nonconvex")
    assert probe.trajectory[:3, 0] == pytest.approx([0, 1, 0])
    assert "Cycling" in probe.summary
    assert probe_example("nonconvex", kernel="gaussian").trajectory[-1] == pytest.approx([0.5], abs=1e-3)


def test_four_clusters_merge_one_after_another():
    cluster_sizes = [tuple(compute_cluster_sizes("merging", sigma=sigma)) for sigma in np.geomspace(0.45, 5, 30)]
    assert list(dict.fromkeys(map(len, cluster_sizes))) == [4, 3, 2, 1]
    assert {(60, 60, 60, 60), (120, 60, 60), (180, 60), (240,)} <= set(cluster_sizes)
    assert len(compute_cluster_sizes("merging")) == 4


@pytest.mark.parametrize("outlier_fraction", [0.15, 0.2, 0.3])
def test_lower_c_separates_the_bridged_blobs(outlier_fraction):
    assert compute_cluster_sizes("bridge") == [400]
    assert compute_cluster_sizes("bridge", outlier_share=outlier_fraction) == pytest.approx([200, 200], abs=10)


def test_svc_gives_a_new_blob_a_cluster_and_k_means_cannot():
    assert compute_run_lengths("compare") == compute_run_lengths("compare", analysis_index=1) == [200, 200]
    assert len(cluster_example("compare").support_vectors.rows) < 100
    assert compute_cluster_sizes("compare", added=[sample_blob(5, 3.5)]) == [200, 200, 40]
    assert len(compute_cluster_sizes("compare", added=[sample_blob(5, 3.5)], analysis_index=1)) == 2


def test_one_iris_species_splits_and_three_points_are_misclassified():
    labels, species = cluster_example("iris").labels, compute_reference_classes(load_example("iris").dataset).codes
    counts = np.array([np.bincount(species[labels == k], minlength=3) for k in range(labels.max() + 1)])
    assert counts.sum(axis=1).tolist() == [50, 49, 35, 16]
    assert 150 - counts.max(axis=1).sum() == 3
    assert set(counts.argmax(axis=1)) == {0, 1, 2}
