import gzip
import tracemalloc

import pytest

from modescope.engine.files import stream

LARGE_CELLS = {
    "unquoted": "ACGT" * 50_000,
    "words": "lorem ipsum; " * 16_000 + "end",
    "quoted": "POINT (1.5 2), " * 14_000 + '"end"',
    "lines": 'a "line", 1, 2\n' * 14_000 + "end",
    "several blocks": "1,2,3\n" * 200_000 + "end",
}


@pytest.mark.parametrize(
    ("start", "unit", "megabytes"),
    [
        pytest.param(b"x,y\n", b"1,2\n", 410, id="rows"),
        pytest.param(b"@attribute x real\n@attribute y real\n@data\n", b"1 2\n", 410, id="ARFF rows"),
        pytest.param(b"x,y\n", b"1;" * 999 + b"1\n", 410, id="wide rows"),
        pytest.param(b"x,y\n", b"1,", 500, id="one line"),
        pytest.param(b"x,y\n1,2\n", b"\n", 500, id="blank lines"),
        pytest.param(b"", b"\r", 500, id="carriage returns"),
    ],
)
def test_gzip_that_expands_past_the_limit_is_rejected_in_little_memory(read_content, start, unit, megabytes):
    content = gzip.compress(start) + gzip.compress(unit * (1_000_000 // len(unit))) * megabytes
    read_content("x,y\n1,2\n")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit"):
            read_content(content, "a.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("row", [0, 1, 2999])
@pytest.mark.parametrize("cell", LARGE_CELLS.values(), ids=LARGE_CELLS)
def test_large_cell_is_read_whole(read_content, cell, row):
    notes = ["short"] * 3000
    notes[row] = '"' + cell.replace('"', '""') + '"' if "," in cell else cell
    result = read_content("note,x,y\n" + "".join(f"{note},{index}.5,2.25\n" for index, note in enumerate(notes)))
    assert (result.table.names, result.table.columns[0].get_text(row)) == (("note", "x", "y"), cell)
    assert result.table.columns[1].numbers.tolist() == [index + 0.5 for index in range(3000)]


@pytest.mark.parametrize("block_size", range(5, 40, 6))
def test_inch_marks_and_multiline_cells_are_independent_of_block_boundaries(read_content, monkeypatch, block_size):
    monkeypatch.setattr(stream, "BLOCK_SIZE", block_size)
    table = read_content("note,x\n" + '5" disk,1.5\n"a\n\n""b""\nc",2.5\n' * 5).table
    assert table.columns[0].get_texts().to_list() == ['5" disk', 'a\n\n"b"\nc'] * 5
