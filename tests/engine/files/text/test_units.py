from pathlib import Path

import pytest

from modescope.engine.data.table import Role
from modescope.engine.files.cloud import read_cloud
from modescope.engine.files.reading import read_file, read_text

MIXED_CURRENCY = Path(__file__).parents[3] / "cases" / "csv_mixed_currency.csv"


def read_column(cells):
    result = read_text("a\tb\n" + "".join(f"{row}.5\t{cell}\n" for row, cell in enumerate(cells)))
    return result.table.columns[1], result.notes


def test_mixed_currencies_are_passthrough_with_the_cause():
    result = read_file(MIXED_CURRENCY)
    assert result.roles == (Role.COORDINATE, Role.PASSTHROUGH)
    assert "“$5” on line 2" in result.notes[0] and "“£7” on line 4" in result.notes[0]
    with pytest.raises(ValueError, match="“price” mixes units"):
        read_cloud(MIXED_CURRENCY, ["a", "price"])


def test_file_whose_only_numbers_mix_units_is_rejected_with_the_cause():
    with pytest.raises(ValueError, match="“price” mixes units"):
        read_text("price\n$5\n€6\n£7\n")


@pytest.mark.parametrize(
    "cells",
    [
        ["$5", "$6", "¥700"],
        ["5 EUR", "6 CHF", "7 EUR"],
        ["$5", "R$6", "$7"],
        ["5%", "$6", "7%"],
        ["5%", "6‰", "7%"],
        ["12%", "0.14", "15%"],
        ["0.12", "14％", "0.15"],
        ["12%", "14", "0.15"],
        ["5 m", "7 mm", "8 m"],
        ["5 kg", "7", "8 kg"],
        ["5 kg"] * 300 + ["7 g"],
        ["$5"] * 300 + ["€7"],
    ],
)
def test_column_of_mixed_scales_is_text_with_a_message(cells):
    column, notes = read_column(cells)
    assert (column.numbers, column.get_texts().to_list()) == (None, cells)
    assert "Column “b” mixes units or scales" in notes[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "14 %", "0"], [12, 14, 0]),
        (["12%", "14", "15%"], [12, 14, 15]),
        (["0.5%", "0.6", "0.7%"], [0.5, 0.6, 0.7]),
        (["−25.3‰", "−12 ‰", "1‰"], [-25.3, -12, 1]),
        (["$5", "6", "7 USD"], [5, 6, 7]),
        (["($1,200.50)", "-$6", "$ (7)"], [-1200.5, -6, -7]),
        (["₹1,23,456.5", "₹12,34,567", "₹7"], [123456.5, 1234567, 7]),
        (["\u200e-1.5", "2.5\u200b", "‑4", "- 5"], [-1.5, 2.5, -4, -5]),
        (["1.5×10^3", "2 x 10^-2", "3"], [1500, 0.02, 3]),
    ],
)
def test_column_on_one_scale_is_numeric(cells, expected):
    assert read_column(cells)[0].numbers.tolist() == expected


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("space", ["", " "])
def test_every_column_may_have_a_unit(separator, space):
    content = "a,b\n12 mm,3.5 kg\n14 mm,4.5 kg\n19 mm,2.5 kg\n".replace(",", separator).replace(" ", space)
    result = read_text(content)
    assert (result.table.names, result.get_dataset().coordinates.tolist()) == (
        ("a", "b"),
        [[12, 3.5], [14, 4.5], [19, 2.5]],
    )
