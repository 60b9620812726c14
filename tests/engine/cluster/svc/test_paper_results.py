"""The settings of Ben-Hur, Horn, Siegelmann and Vapnik (2001), against libsvm with every segment tested."""

import numpy as np
import pytest
from sklearn.datasets import load_iris


def project_onto_principal_axes(values):
    return values @ np.linalg.svd(values, full_matrices=False)[2].T


def compute_sizes_and_errors(labels, classes):
    errors = sum((labels == k).sum() - np.bincount(classes[labels == k]).max() for k in set(labels))
    return np.bincount(labels).tolist(), errors


@pytest.mark.parametrize(
    ("dimensions", "q", "p", "spectral", "errors", "contour"),
    [
        (2, 6, 0.6, [50, 49, 35, 16], 3, [50, 49, 35, 16]),
        (3, 7, 0.7, [52, 50, 48], 4, [52, 50, 48]),
        (4, 9, 0.75, [64, 50, 36], 14, [100, 50]),
    ],
)
def test_iris(run_svc, dimensions, q, p, spectral, errors, contour):
    values, species = load_iris(return_X_y=True)
    points, sigma = project_onto_principal_axes(values - values.mean(axis=0))[:, :dimensions], (2 * q) ** -0.5
    labels = run_svc(points, sigma, p, labelling="spectral").clustering.labels
    assert compute_sizes_and_errors(labels, species) == (spectral, errors)
    assert np.bincount(run_svc(points, sigma, p).clustering.labels).tolist() == contour


@pytest.mark.parametrize("labelling", ["spectral", "contour"])
def test_crabs(run_svc, public_data, labelling):
    cells = np.loadtxt(public_data / "r" / "crabs.csv", dtype=str, delimiter=",", skiprows=1)
    kinds = np.unique(cells[:, 1:3], axis=0, return_inverse=True)[1].ravel()
    points = project_onto_principal_axes(cells[:, 4:].astype(float))[:, 1:3]
    labels = run_svc(points, (2 * 4.8) ** -0.5, 0.7, labelling=labelling).clustering.labels
    assert compute_sizes_and_errors(labels, kinds) == ([66, 59, 41, 34], 25)
