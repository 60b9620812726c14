import numpy as np
import pytest

from modescope.engine.files.reading import read_text

TABLE = "a,b\n1.5,2.5\n1.6,2.4\n8.5,9.5\n8.4,9.4\n8.3,9.3\n"
TABLE_WITH_NAMES = "name,a,b\nAnn,1.5,2.5\nBo,1.6,2.4\nCy,8.5,9.5\nDi,8.4,9.4\nEd,8.3,9.3\n"
VALUES = [1.5, 1.6, 8.5, 8.4, 8.3]
GROUP = "{0},1.5,2.5\n{0},1.6,2.4\n{0},8.5,9.5\n{0},8.4,9.4\n{0},8.3,9.3\n"

SUMMARIES = {
    "sum": (TABLE + "28.3,33.1\n", 1, "line 7"),
    "mean": (TABLE + "5.66,6.62\n", 1, "line 7"),
    "sum and mean in one row": (TABLE + "28.3,6.62\n", 1, "line 7"),
    "one column after a blank row": (TABLE + ",\n28.3,\n", 1, "line 8"),
    "several": (TABLE + "\n1.5,2.4\n8.5,9.5\n28.3,33.1\n5.66,6.62\n3.75,3.81\n", 1, "lines 8, 9, 10, 11 and 1 more"),
    "separated by blank rows": (TABLE + "\n28.3,33.1\n\n5.66,6.62\n", 1, "lines 8 and 10"),
    "decimal commas": ((TABLE + "28.3,33.1\n").replace(",", ";").replace(".", ","), 1, "line 7"),
    "empty name": (TABLE_WITH_NAMES + ",28.3,33.1\n", 1, "line 7"),
    "Swedish label": (TABLE_WITH_NAMES + "Summa,28.3,33.1\n", 1, "line 7"),
    "label in a numeric column": (TABLE + "Total (n=5),33.1\n", 1, "line 7"),
    "labels of which one is no statistic": (TABLE_WITH_NAMES + "Mean,5.66,6.62\nCV %,66.3,57.5\n", 1, "lines 7 and 8"),
    "label in a later column": (
        "n,m,a,b,note\n" + GROUP.format("u,v").replace("\n", ",\n") + ",,28.3,33.1,total\n",
        1,
        "line 7",
    ),
    "above the data": (TABLE_WITH_NAMES.replace("Ann", "Total,28.3,33.1\nAnn"), 1, "line 2"),
    "subtotals": (
        "g,a,b\n" + "".join(GROUP.format(g) + f"{g} Total,28.3,33.1\n" for g in "uvw") + "Grand Total,84.9,99.3\n",
        3,
        "lines 7, 13 and 19",
    ),
    "unlabelled subtotals": (
        "g,a,b\n" + "".join(GROUP.format(g) + ",28.3,33.1\n\n" for g in "uvw") + ",84.9,99.3\n",
        3,
        "lines 7, 14, 21 and 23",
    ),
}


@pytest.mark.parametrize(("content", "group_count", "lines"), SUMMARIES.values(), ids=SUMMARIES)
def test_summary_rows_are_excluded_and_reported(content, group_count, lines):
    result = read_text(content)
    assert result.table.columns[result.table.names.index("a")].numbers.tolist() == VALUES * group_count
    assert f"Left out as totals or other statistics of the data rows: {lines}." in result.notes


COINCIDENCES = {
    "small integers": "a,b\n1,2\n2,3\n4,1\n7,6\n",
    "round numbers": "a,b\n100,200\n200,300\n300,400\n600,900\n",
    "third row": "a,b\n1.51,2.52\n3.13,4.14\n4.64,6.66\n",
    "named row": TABLE_WITH_NAMES + "Flo,28.3,33.1\n",
    "numbered row": "id,a,b\n1,1.5,2.5\n2,1.6,2.4\n3,8.5,9.5\n4,8.4,9.4\n5,8.3,9.3\n6,28.3,33.1\n",
    "one column of two": TABLE + "28.3,9.1\n",
    "in the middle": TABLE + "28.3,33.1\n1.7,2.2\n" + "1.4,2.6\n" * 8,
    "centre of a design": "a,b\n10.125,300.5\n10.125,700.25\n90.5,300.5\n90.5,700.25\n50.3125,500.375\n",
    "origin of centred data": "a,b\n-1000.25,3000.5\n-2000.5,-1000.25\n3000.75,-2000.25\n0,0\n",
    "cluster near the sum of another": "a\n" + "\n".join("23220178798") + "\n",
    "constant": "a,b\n" + "1.234,5.678\n" * 6,
    "maximum": TABLE + "8.5,9.5\n",
    "doubling": "a,b\n1,1\n1,1\n2,2\n4,4\n8,8\n16,16\n32,32\n",
    "label without the arithmetic": TABLE_WITH_NAMES + "Max,2.5,3.5\nAll Saints,4.5,1.5\nStd,3.5,4.5\n",
}


@pytest.mark.parametrize("content", COINCIDENCES.values(), ids=COINCIDENCES)
def test_data_row_that_equals_a_statistic_is_kept(content):
    assert len(read_text(content).get_dataset()) == content.count("\n") - 1


def test_undecidable_row_is_kept_and_reported():
    result = read_text("a,b\n1,2\n2,3\n3,4\n4,5\n10,14\n")
    assert len(result.get_dataset()) == 5
    assert result.notes[0].startswith("Kept as data, but equal to the sum or mean of the rows above: line 6.")


def test_row_of_zeros_above_a_sum_is_kept():
    assert read_text(TABLE + "0,0\n28.3,33.1\n").table.columns[0].numbers.tolist() == [*VALUES, 0]


@pytest.mark.parametrize("seed", range(30))
def test_random_table_loses_its_rounded_sum_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(20, 5, size=(rng.integers(10, 300), rng.integers(2, 5)))
    decimals = rng.integers(0, 4)
    lines = [",".join(f"{value:.{decimals}f}" for value in row) for row in [*points, points.sum(axis=0)]]
    assert len(read_text("\n".join(lines)).table) == len(read_text("\n".join(lines[:-1])).table) == len(points)


@pytest.mark.parametrize("record", ["Total,1.7,2.6", "average,8.6,9.1", "Median,1.2,9.9"])
def test_record_named_like_a_summary_is_kept_and_reported(record):
    result = read_text(f"{TABLE_WITH_NAMES}{record}\n")
    assert len(result.get_dataset()) == 6
    assert result.notes == ("Kept as data: line 7 is named like a summary, but holds no sums or means.",)


@pytest.mark.parametrize("footer", ["Total,40,9", "Mean,6.1,7.2", "Total,,9", "\nTotal,1.7,2.6", "St dev,3.7,3.8"])
def test_labelled_summary_with_inexact_values_is_excluded(footer):
    assert len(read_text(f"{TABLE_WITH_NAMES}{footer}\n").table) == 5


def test_small_integers_get_no_rounding_tolerance():
    result = read_text("x\n1\n2\n3\n\n5\n")
    assert (len(result.get_dataset()), result.notes) == (4, ())
