"""Property test: the label file holds the values and types that the input format's reference reader finds."""

import csv
import datetime as dt
import random
from decimal import Decimal
from types import SimpleNamespace

import arff
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from scipy.io import loadmat, savemat

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.files.project_file import load_project, save_project
from modescope.engine.files.reading import read_file
from modescope.engine.files.writers.tables import write_labels
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View

SEEDS = range(6)
WORDS = ["alpha", "Zürich", "Größe µm", "a,b", "a;b", 'say "hi"', "it's", "two\nlines", "50% off", "back\\slash", "<b>"]
FORMULAS = ["=1+1", "+a", "-2+3", "@SUM(A1)"]
CODES = ["007", "1.10", "1E5", "(3)", "-1234567890123456789"]
EPOCH = dt.datetime(1970, 1, 1)

GENERATORS = {
    "float": lambda rng: rng.gauss() * 10 ** rng.randint(-8, 8),
    "integer": lambda rng: rng.randint(-(10**6), 10**6),
    "long": lambda rng: rng.choice([-1, 1]) * rng.randint(2**53, 2**63 - 1),
    "decimal": lambda rng: Decimal(rng.randint(-(10**6), 10**6)).scaleb(-2),
    "word": lambda rng: rng.choice(WORDS + FORMULAS),
    "code": lambda rng: rng.choice(CODES),
    "numeral": lambda rng: str(rng.randint(10_000, 99_999)),
    "boolean": lambda rng: rng.random() < 0.5,
    "date": lambda rng: EPOCH.date() + dt.timedelta(days=rng.randint(-20_000, 20_000)),
    "datetime": lambda rng: EPOCH + dt.timedelta(milliseconds=rng.randint(-(10**12), 10**12)),
    "time": lambda rng: (EPOCH + dt.timedelta(seconds=rng.randint(1, 86_399))).time(),
    "duration": lambda rng: dt.timedelta(seconds=rng.randint(1, 10**6)),
}


def generate_columns(rng, kinds, nullable=True):
    """Return x, y and a column of each kind, in random order."""
    row_count = rng.randint(20, 60)
    columns = {name: [rng.gauss(0, 2000) for _ in range(row_count)] for name in "xy"}
    for kind in kinds:
        null_fraction = rng.choice([0, 0.1]) if nullable else 0
        columns[kind] = [None if rng.random() < null_fraction else GENERATORS[kind](rng) for _ in range(row_count)]
    return dict(rng.sample(list(columns.items()), len(columns)))


def transpose_rows(rows):
    return {name: values for name, *values in zip(*rows, strict=True)}


def save_csv(directory, rng):
    columns = generate_columns(rng, ["float", "integer", "long", "decimal", "word", "code"])
    delimiter, decimal_separator, group_separator = rng.choice(
        [(",", ".", ""), (",", ".", ","), (";", ",", ""), (";", ",", "."), ("\t", ",", "\u202f"), ("|", ".", "’")]
    )
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    symbols = {".": decimal_separator, ",": group_separator, "-": rng.choice("-−")}

    def format_cell(kind, value):
        if value is None or kind in ("long", "word", "code"):
            return value
        return format(value, "" if kind == "integer" else ",").translate(str.maketrans(symbols))

    path = directory / "input.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        quoting, terminator = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=terminator)
        writer.writerow(columns)
        writer.writerows(map(format_cell, columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    with path.open(encoding=encoding, newline="") as file:
        cells = transpose_rows(csv.reader(file, delimiter=delimiter))
    # The csv module reads no numbers, so those are the generated ones.
    return path, columns | {kind: [cell or None for cell in cells[kind]] for kind in ("long", "word", "code")}


def save_xlsx(directory, rng):
    columns = generate_columns(rng, [kind for kind in GENERATORS if kind not in ("long", "decimal")])
    path = directory / "input.xlsx"
    formats = {"date": "d/m/yyyy", "datetime": "d/m/yyyy h:mm", "time": "h:mm:ss", "duration": "[h]:mm:ss"}
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for index, (kind, values) in enumerate(columns.items()):
            sheet.write(0, index, kind)
            sheet.write_column(1, index, values, book.add_format({"num_format": formats.get(kind, "General")}))
    cells = transpose_rows(openpyxl.load_workbook(path).active.values)
    return path, cells | {"date": [cell and cell.date() for cell in cells["date"]]}


def save_parquet(directory, rng):
    table = pa.table(generate_columns(rng, GENERATORS))
    path = directory / "input.parquet"
    pq.write_table(table, path, row_group_size=rng.choice([7, 1000]))
    return path, pq.read_table(path).to_pydict()


def save_npy(directory, rng):
    dtypes = {"x": "f8", "y": ">f8", "float": "f8", "integer": "i4", "long": "i8", "word": "U20", "numeral": "U5"}
    dtypes |= {"code": "U20", "boolean": "?", "date": "M8[D]", "datetime": "M8[us]", "duration": "m8[s]"}
    columns = generate_columns(rng, list(dtypes)[2:], nullable=False)
    path = directory / "input.npy"
    np.save(path, np.array(list(zip(*columns.values(), strict=True)), [(kind, dtypes[kind]) for kind in columns]))
    array = np.load(path)
    return path, {name: array[name].tolist() for name in array.dtype.names}


def save_arff(directory, rng):
    types = {"float": "REAL", "integer": "INTEGER", "word": "STRING", "numeral": "STRING", "code": CODES}
    columns = generate_columns(rng, types)
    attributes = [(kind, types.get(kind, "NUMERIC")) for kind in columns]
    path = directory / "input.arff"
    document = {"relation": "points", "attributes": attributes, "data": list(zip(*columns.values(), strict=True))}
    path.write_text(arff.dumps(document), encoding="utf-8")
    # A missing-value marker is exported as it was written, as NA is from a CSV file.
    rows = arff.loads(path.read_text(encoding="utf-8"))["data"]
    return path, transpose_rows([columns, *(["?" if value is None else value for value in row] for row in rows)])


def save_matlab(directory, rng):
    dtypes = {"float": float, "integer": np.int32, "long": np.int64, "word": object, "code": object, "numeral": object}
    dtypes["boolean"] = bool
    columns = generate_columns(rng, dtypes, nullable=False)
    path = directory / "input.mat"
    variables = {kind: np.array(values, dtypes.get(kind, float)) for kind, values in columns.items()}
    savemat(path, variables, oned_as=rng.choice(["row", "column"]), do_compression=rng.random() < 0.5)
    loaded = loadmat(path, squeeze_me=True, spmatrix=False)
    return path, {kind: loaded[kind].tolist() for kind in columns}


def parse_csv_cell(text, expected):
    """Return a CSV cell as the type of `expected`."""
    match expected:
        case None:
            return text or None
        case bool():
            return {"true": True, "false": False}[text]
        case str():
            return text.removeprefix("'") if expected in FORMULAS else text
        case dt.timedelta():
            hours, minutes, seconds = map(float, text.split(":"))
            return dt.timedelta(hours=hours, minutes=minutes, seconds=seconds)
        case dt.date() | dt.time():
            return type(expected).fromisoformat(text)
    return type(expected)(text)


def convert_to_workbook_value(value):
    """Return the value as openpyxl reads it from a workbook, which has only floats of 15 integer digits."""
    if type(value) is dt.date:
        return dt.datetime.combine(value, dt.time())
    if type(value) is int and abs(value) >= 10**15:
        return str(value)
    return float(value) if type(value) in (int, Decimal) else value


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("save_input", [save_csv, save_xlsx, save_parquet, save_npy, save_arff, save_matlab])
def test_label_file_keeps_values_and_types(tmp_path, save_input, seed):
    path, expected = save_input(tmp_path, random.Random(seed))
    dataset = read_file(path).get_dataset()
    if seed % 2:
        project = Project(dataset, (Analysis(MeanShiftMethod(sigma=1.0)),), View())
        save_project(tmp_path / "saved.modescope", project)
        dataset = load_project(tmp_path / "saved.modescope").dataset
    labels = np.arange(len(expected["x"])) % 3 - 1
    expected["cluster"] = labels.tolist()
    for name in ("labels.csv", "labels.xlsx"):
        write_labels(tmp_path / name, dataset, SimpleNamespace(labels=labels, is_outlier=None))

    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        csv_columns = transpose_rows(csv.reader(file))
    workbook_columns = transpose_rows(openpyxl.load_workbook(tmp_path / "labels.xlsx").active.values)
    assert set(csv_columns) == set(workbook_columns) == set(expected)
    for name, values in expected.items():
        # The repr of a Decimal shows its trailing zeros, and that of any value its type.
        parsed = map(parse_csv_cell, csv_columns[name], values, strict=True)
        assert list(map(repr, parsed)) == list(map(repr, values)), name
        cells = [float(cell) if type(cell) is int else cell for cell in workbook_columns[name]]
        assert list(map(repr, cells)) == list(map(repr, map(convert_to_workbook_value, values))), name
    assert not set(csv_columns["word"]) & set(FORMULAS)
