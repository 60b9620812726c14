import pytest

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.files.reading import read_text

ROWS = "a,1.5,2.5,3.5,4.5\nb,2.5,1.5,7.5,0.5\n"


@pytest.mark.parametrize(
    ("header", "names", "header_texts"),
    [
        ("id,A,,B,\n,p,q,r,s", "id,p,q,r,s", "id,p,q,r,s"),
        ("id,A,,B,\n,p,q,p,q", "id,p,q,p_2,q_2", "id,A p,A q,B p,B q"),
        (",A,A,B,B\nid,p,q,p,q", "id,p,q,p_2,q_2", "id,A p,A q,B p,B q"),
        ("id,A,,B,\n,1,2,1,2", "id,1,2,1_2,2_2", "id,A 1,A 2,B 1,B 2"),
        ("id,A,,B,\n,p,q,p,r\n,mm,s,mm,s", "id,p [mm],q [s],p_2 [mm],r [s]", "id,A p [mm],q [s],B p [mm],r [s]"),
        ("Survey,,,,\n,p,q,r,s", "column 1,p,q,r,s", ",p,q,r,s"),
    ],
)
def test_two_row_header_names_every_column_and_is_not_data(header, names, header_texts):
    result = read_text(f"{header}\n{ROWS}")
    assert ",".join(result.table.names) == names
    assert ",".join(column.header_text for column in result.table.columns) == header_texts
    assert result.get_dataset().coordinates.tolist() == [[1.5, 2.5, 3.5, 4.5], [2.5, 1.5, 7.5, 0.5]]
    assert read_text(f"{header}\n{ROWS}", result.options).table.names == result.table.names


def test_statistic_beside_the_table_is_not_a_coordinate():
    result = read_text("x,,,\n1.5,,Mean,5\n1.6,,,\n8.5,,,\n8.4,,,\n")
    assert result.get_dataset().coordinates.tolist() == [[1.5], [1.6], [8.5], [8.4]]


def test_no_break_space_does_not_split_a_class():
    result = read_text("class,x\nwild type,1.5\nwild\N{NO-BREAK SPACE}type,2.5\nmutant,7.5\nmutant,8\n")
    assert compute_reference_classes(result.get_dataset()).names == ("mutant", "wild type")


def test_units_in_every_cell_of_a_short_table_leave_its_header():
    result = read_text("a;b\n-1,5 mm;12,5°\n2,5 mm;13,5°\n")
    assert result.table.names == ("a", "b")
    assert result.get_dataset().coordinates.tolist() == [[-1.5, 12.5], [2.5, 13.5]]


def test_short_names_between_header_and_units_are_not_data():
    result = read_text("Label,Spot X,Spot Y\n,X,Y\n,(pixel),(pixel)\na,1.5,2.5\nb,2.5,7.5\n")
    assert result.table.names == ("Label", "Spot X [pixel]", "Spot Y [pixel]")
    assert len(result.table) == 2
    assert "Left out above the table: line 2." in result.notes
