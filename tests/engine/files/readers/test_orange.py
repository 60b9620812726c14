from pathlib import Path

import pytest

from modescope.engine.data.table import CellType, Role
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"
COORDINATE, CLASS, WEIGHT, PASSTHROUGH = Role.COORDINATE, Role.CLASS, Role.WEIGHT, Role.PASSTHROUGH
ROWS = "1.5,2.5,900.5,1\n1.6,2.4,100.5,1\n8.5,9.5,500.5,2\n"


@pytest.mark.parametrize(
    ("name", "passthrough_names"),
    [("orange_blank_types", ["price"]), ("orange_numeric_types", ["price"]), ("orange_prefix", ["price", "junk"])],
)
def test_header_gives_names_and_roles(name, passthrough_names):
    result = read_file(CASES / f"{name}.tab")
    assert result.table.names == ("a", "b", *passthrough_names, "kind")
    assert result.roles == (COORDINATE, COORDINATE, *[PASSTHROUGH] * len(passthrough_names), CLASS)
    assert (result.get_dataset().coordinates.tolist(), result.notes) == ([[1.5, 2.5], [1.6, 2.4], [8.5, 9.5]], ())


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("a,b,p,k\nn,n,n,d\n,,m,c", (PASSTHROUGH, CLASS)),
        ("a,b,p,k\n\n,,meta,class", (PASSTHROUGH, CLASS)),
        ("a,b,p,k\n,,,\n,,w,i", (WEIGHT, PASSTHROUGH)),
        ("a,b,p,k\nc,c,c,1 2\nunit=per cent,,class meta,class label=a\\ meta", (PASSTHROUGH, CLASS)),
        ("a,b,p,k\nc,c,c,d\n,,class", (PASSTHROUGH, PASSTHROUGH)),
        ("a,b,p,k\n,,,\n,,class,ignore", (PASSTHROUGH, PASSTHROUGH)),
        ("a,b,p,k\n,,s,s\n,,,", (PASSTHROUGH, PASSTHROUGH)),
        ("a,b,p,k\nc,c,t,s\n,,,class", (PASSTHROUGH, PASSTHROUGH)),
        ("a,b,p,k\n,,,1 2\n", (COORDINATE, PASSTHROUGH)),
        ("a,b,p,k\n\nc,c,c,d\n  \n,,meta,class", (PASSTHROUGH, CLASS)),
        ("a,b,p,k\nc,c,s,d", (PASSTHROUGH, PASSTHROUGH)),
        ("a,b,m#p,Dc#k", (PASSTHROUGH, CLASS)),
        ("Survey\n\nN#a,C#b,w#p,S#k", (WEIGHT, PASSTHROUGH)),
        ("a,b,cC#p,D#k", (PASSTHROUGH, PASSTHROUGH)),
    ],
)
def test_types_and_flags_follow_orange(read_content, header, roles, separator):
    result = read_content(f"{header}\n{ROWS}".replace(",", separator), "a.tab")
    assert (result.table.names, len(result.table)) == (("a", "b", "p", "k"), 3)
    assert result.roles == (COORDINATE, COORDINATE, *roles)


@pytest.mark.parametrize("types", ["s,d,d,d,d", "string,0 1,2 4,0 1,u v"])
def test_file_without_a_continuous_column_opens_on_its_numeric_features(read_content, types):
    result = read_content(f"name,hair,legs,tail,kind\n{types}\nmeta,,,meta,class\n11,1,4,0,u\n12,0,2,1,v\n", "a.csv")
    assert result.table.names == ("name", "hair", "legs", "tail", "kind")
    assert result.roles == (PASSTHROUGH, COORDINATE, COORDINATE, PASSTHROUGH, CLASS)
    assert result.get_dataset().coordinates.tolist() == [[1, 4], [0, 2]]
    assert "No feature is continuous" in result.notes[0]


def test_file_of_text_features_is_rejected(read_content):
    with pytest.raises(ValueError, match="No column holds numbers"):
        read_content("age\tcode\nd\td\n\tclass\nyoung\t1\nold\t2\n", "a.tab")


def test_single_column_has_a_header(read_content):
    result = read_content("a\ncontinuous\n\n1.5\n2.5\n", "a.tab")
    assert (result.table.names, result.get_dataset().coordinates.tolist()) == (("a",), [[1.5], [2.5]])


def test_discrete_and_time_cells_keep_their_types(read_content):
    columns = read_content("a,zip,when\nc,d,t\n\n1,10115,2024-01-02\n2,80331,2024-01-02 03:04:05\n").table.columns
    assert columns[1].numbers is None
    assert columns[1].cell_types.tolist() == [CellType.TEXT] * 2
    assert columns[2].cell_types.tolist() == [CellType.DATE, CellType.DATETIME]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("C#,Java", ("C#", "Java")),
        ("C#4,D#5", ("C#4", "D#5")),
        ("item#a,b", ("item#a", "b")),
        ("Run\n\ngain=3\na,b", ("a", "b")),
        ("a,b\n\n", ("a", "b")),
    ],
)
def test_ordinary_header_is_not_parsed_as_orange(read_content, header, names):
    result = read_content(f"{header}\n1.5,2\n3,4.5\n5,6\n")
    assert (result.table.names, result.roles) == (names, (COORDINATE, COORDINATE))


@pytest.mark.parametrize(
    ("flags", "row", "message"), [(",,w", "1,2,-3", "got -3 in data row 2"), (",w,w", "1,2,3", "got 2")]
)
def test_invalid_weights_are_rejected(read_content, flags, row, message):
    with pytest.raises(ValueError, match=message):
        read_content(f"a,b,w\nc,c,c\n{flags}\n4,5,6\n{row}\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [("c,c,c,d\n,,meta,target", "Line 3 .* flag “target”"), ("c,c,real,d\n,,meta,class", "Line 2 .* type “real”")],
)
def test_invalid_type_or_flag_is_named(read_content, rows, message):
    with pytest.raises(ValueError, match=message):
        read_content(f"a,b,p,k\n{rows}\n{ROWS}")


@pytest.mark.parametrize("rows", ["n,n,\ny,n,2", "n,n,1\ny,n,?"])
def test_answers_in_the_first_rows_are_not_types(read_content, rows):
    assert len(read_content(f"smokes,drinks,age\n{rows}\ny,y,3\nn,y,5\ny,n,8\n").table) == 5
