"""Fuzz tests: reading a corrupted file returns a result or raises a one-line ValueError."""

import gzip
import io
import json
import random
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from modescope.engine.cluster.registry import METHODS
from modescope.engine.files.project_file import load_project, save_project
from modescope.engine.files.reading import read_file, read_text
from modescope.engine.files.writers.tables import write_points
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View

TRIAL_COUNT = 120
CSV = 'Title\n\nid,name,x,y\n1,"a, b",1.5,2\n2,c,NA,4e1\n3,µ,-5,6\n4,d,7,8.25\n'
POINTS = np.arange(12.0).reshape(6, 2) ** 1.5
TEXTS = {
    "a.csv": CSV,
    "a.txt": "# x y\n 1,5   2\n 3     4,25\n 5     6\n",
    "a.arff": "@attribute x real\n@attribute 'y z' real\n@attribute c {a,b}\n@data\n1,2,'a'\n{0 3,2 b}\n4,?,b\n",
    "a.tab": "x\ty\tk\nc\tc\td\n\tweight\tclass\n1\t2\ta\n3\t4\tb\n",
    "octave.mat": (
        "# name: X\n# type: matrix\n# rows: 2\n# columns: 2\n 1 2\n 3 NA\n"
        "# name: k\n# type: cell\n# rows: 2\n# columns: 1\n"
        + "# name: <cell-element>\n# type: string\n# elements: 1\n# length: 1\na\n"
        * 2
    ),
    "a.ml": "2 2\n0.5 1 0 0 \n2 3 1 0 \ns 1\n0 1\n",
}
WRITERS = {
    **{name: lambda path, text=text: path.write_bytes(text.encode()) for name, text in TEXTS.items()},
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode(), mtime=0)),
    "a.xlsx": lambda path: write_points(path, read_text(CSV).get_dataset()),
    "a.npy": lambda path: np.save(path, POINTS),
    "a.mat": lambda path: savemat(path, {"X": POINTS, "kind": np.array(list("aabbcc"), dtype=object)}),
    "a.parquet": lambda path: pl.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], "k": list("aabbcc")}).write_parquet(
        path
    ),
    "a.modescope": lambda path: save_project(path, build_project()),
}
INSERTED_BYTES = [
    b'"',
    b"'",
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b"\0",
    b"#",
    b"{",
    b"-",
    b"9" * 12,
    b"e999",
    b"\xff\xfe",
    b"x",
]


def build_project():
    analyses = tuple(Analysis(method(sigma=1.0)) for method in METHODS.values())[:2]
    return Project(read_text(CSV).get_dataset(), analyses, View(extent=(0, 1, 0, 1)))


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 1, 1, 1, 8, len(data)])
        data[start:stop] = rng.choice([b"", rng.randbytes(1), rng.choice(INSERTED_BYTES), data[start:stop] * 2])
    return bytes(data)


def assert_loads_or_is_rejected(path):
    try:
        dataset = load_project(path).dataset if path.suffix == ".modescope" else read_file(path).get_dataset()
    except ValueError as error:
        assert str(error).startswith(f"Cannot read {path}: ") and str(error).endswith(".") and "\n" not in str(error)
    else:
        assert np.isfinite(dataset.cloud.points).all()
        assert {len(column.get_texts()) for column in dataset.table.columns} == {len(dataset.table)}


@pytest.mark.parametrize("name", WRITERS)
def test_corrupt_file_loads_or_is_rejected(tmp_path, name):
    path, rng = tmp_path / name, random.Random(name)
    WRITERS[name](path)
    original = path.read_bytes()
    # Each MATLAB file starts a process.
    for _ in range(TRIAL_COUNT // 10 if name == "a.mat" else TRIAL_COUNT):
        path.write_bytes(corrupt_bytes(original, rng))
        assert_loads_or_is_rejected(path)


def test_matlab_file_that_crashes_its_parser_is_rejected(tmp_path, read_content):
    savemat(tmp_path / "a.mat", {"X": POINTS})
    data = bytearray((tmp_path / "a.mat").read_bytes())
    data[-POINTS.nbytes - 8] = 200  # no type of element has this number
    with pytest.raises(ValueError, match="damaged"):
        read_content(bytes(data), "a.mat")


def replace_archive_member(original, member_name, mutate):
    """Return an archive with `member_name` transformed by `mutate`, and a valid checksum."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(original)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, mutate(source.read(name)) if name == member_name else source.read(name))
    return buffer.getvalue()


def iter_json_entries(document):
    for key in document if isinstance(document, dict) else range(len(document)):
        yield document, key
        if isinstance(document[key], dict | list):
            yield from iter_json_entries(document[key])


def test_project_with_a_mutated_manifest_loads_or_is_rejected(tmp_path):
    path, rng = tmp_path / "a.modescope", random.Random(0)
    save_project(path, build_project())
    original = path.read_bytes()

    def mutate(manifest):
        document = json.loads(manifest)
        container, key = rng.choice(list(iter_json_entries(document)))
        container[key] = rng.choice([None, True, -1, 0, 7, 10**30, 1e308, float("nan"), "", "weight", [], [[1]], {}])
        return json.dumps(document)

    for _ in range(5 * TRIAL_COUNT):
        path.write_bytes(replace_archive_member(original, "project.json", mutate))
        assert_loads_or_is_rejected(path)


def test_oversized_declared_shape_is_rejected_before_allocation(read_content):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**11, 2)})
    with pytest.raises(ValueError, match="cut off"):
        read_content(header.getvalue() + bytes(16), "a.npy")
    with pytest.raises(ValueError, match="limit"):
        read_content("99999999999 2\n1 2 0 0\n", "a.ml")


def test_one_very_long_row_does_not_widen_the_table(read_content):
    result = read_content("x,y\n" + "1,2\n" * 3000 + "3," * 20_000 + "\n")
    assert (len(result.table.columns), len(result.get_dataset())) == (3, 3000)
