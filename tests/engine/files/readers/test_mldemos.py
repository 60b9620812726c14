from pathlib import Path

import pytest

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"


def test_algorithm_parameters_after_the_points_are_ignored():
    dataset = read_file(CASES / "mldemos_after_clustering.ml").get_dataset()
    assert dataset.coordinates.tolist() == [[0.1, 0.2], [0.15, 0.25], [0.8, 0.9]]


@pytest.mark.parametrize("blocks", ["", "s 1\n0 1\n", "r 2 1\n1 0 1\n1 0 1\n0.5 "])
def test_dimension_and_class_names_are_read(read_content, blocks):
    trailer = "headers 2 petal sepal\nclassNames 2 0 setosa 1 virginica\nclusterOptions:tab 3\n"
    result = read_content(f"3 2\n0.5 1 0 0 \nnan 1 0 0 \n2 3 1 0 \n{blocks}{trailer}", "a.ml")
    assert result.table.names == ("petal", "sepal", "class", "flag")
    assert result.get_dataset().coordinates.tolist() == [[0.5, 1], [2, 3]]
    assert compute_reference_classes(result.get_dataset()).names == ("setosa", "virginica")
