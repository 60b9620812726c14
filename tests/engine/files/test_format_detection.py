import bz2
import gzip
import io
import json
import os
import pickle
import sqlite3
import struct
import threading
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.io import savemat

from modescope.engine.files.reading import read_file, read_text
from modescope.engine.files.unsupported_formats import UnsupportedFormatError
from modescope.engine.files.writers.tables import write_points

CSV = "x,y\n1.5,2.5\n8.5,9.5\n3.5,1.5\n4.5,7.5\n"
FRAME = pl.read_csv(CSV.encode())
POINTS = FRAME.to_numpy().tolist()
BINARY = bytes(range(256))
PLY = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nend_header\n0 0 1\n1 0 0\n0 1 0\n3 0 1 2\n"
ATOM = "ATOM      1  N   MET A   1      27.340  24.430   2.614  1.00  9.67           N\n"


def write_to_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def write_zip(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", CSV)


def make_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table points (x, y)")
        return connection.serialize()


def make_image(image_format):
    return write_to_bytes(lambda buffer: Image.new("RGB", (4, 4)).save(buffer, image_format))


UNSUPPORTED = [
    ("PLY", PLY),
    ("PLY", PLY.replace("\n", "\r\n")),
    ("PLY", PLY.replace("ascii", "binary_little_endian").encode() + BINARY),
    ("FCS", b"FCS3.1         256    1024" + BINARY),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + BINARY),
    ("JSON", FRAME.write_json()),
    ("JSON", FRAME.write_ndjson()),
    ("JSON", json.dumps(FRAME.to_dict(as_series=False), indent=2).encode("utf-16")),
    ("JSON", json.dumps(POINTS)),
    ("JSON", json.dumps(POINTS, indent=2)),
    ("JSON", json.dumps(POINTS[0], indent=2)),
    ("GeoJSON", '{"type": "FeatureCollection", "features": []}'),
    (".npz", write_to_bytes(lambda buffer: np.savez(buffer, points=POINTS))),
    *(("image", make_image(image_format)) for image_format in ["PNG", "JPEG", "TIFF", "GIF", "BMP", "PPM"]),
    ("PDF", make_image("PDF")),
    ("ZIP", write_to_bytes(write_zip)),
    ("bzip2", bz2.compress(CSV.encode())),
    ("SQLite", make_database()),
    ("RDS", gzip.compress(b"X\n\0\0\0\3\0\4\3\1" + BINARY)),
    ("RData", gzip.compress(b"RDX3\nX\n\0\0\0\3" + BINARY)),
    ("SPSS", b"$FL2@(#) IBM SPSS STATISTICS" + BINARY),
    ("Stata", b"<stata_dta><header><release>118</release>" + BINARY),
    ("Stata", b"\x72\x02\x01\0" + BINARY),
    ("Feather", write_to_bytes(FRAME.write_ipc)),
    ("Feather", write_to_bytes(FRAME.write_ipc_stream)),
    ("shapefile", struct.pack(">i", 9994) + bytes(96)),
    ("LAS", b"LASF" + bytes(20) + b"\1\4" + BINARY),
    *(("pickle", pickle.dumps(POINTS, protocol)) for protocol in (0, 2, 5)),
    ("XML", '<?xml version="1.0"?>\n<points>\n1,2\n3,4\n</points>\n'),
    ("XML", '<points>\r\n  <p x="1" y="2"/>\r\n  <p x="3" y="4"/>\r\n</points>\r\n'),
    ("HTML", "<!DOCTYPE html>\n<html><body>404</body></html>"),
    ("HTML", '<table border="1">\n<tr><td>1</td><td>2</td></tr>\n</table>'),
    ("GPX", '<?xml version="1.0"?>\n<gpx version="1.1"></gpx>'),
    ("OBJ", "# mesh\no cube\nv 0 0 1\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
    ("OFF", "OFF\n3 1 0\n0 0 1\n1 0 0\n0 1 0\n3 0 1 2\n"),
    ("STL", "solid a\n facet normal 0 0 1\n  outer loop\n   vertex 0 0 1\n"),
    ("VTK", "# vtk DataFile Version 3.0\nmesh\nASCII\nPOINTS 2 float\n0 0 1 1 0 0\n"),
    ("PCD", "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nDATA ascii\n0 0 1\n"),
    ("PDB", "REMARK model\n" + ATOM * 3),
    ("Matrix Market", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.5\n2 2 1.5\n"),
    ("LIBSVM", "1 1:0.5 2:1.5\n-1 1:2.5 3:1\n"),
]


@pytest.mark.parametrize(("name", "content"), UNSUPPORTED, ids=[name for name, _ in UNSUPPORTED])
@pytest.mark.parametrize("file_name", ["a.csv", "a"])
def test_unsupported_format_is_named_by_its_signature(read_content, name, content, file_name):
    with pytest.raises(UnsupportedFormatError, match=rf"It is an? .*\b{name.strip('.')}\b.*does not read\. \w+ "):
        read_content(content, file_name)


@pytest.mark.parametrize(
    ("file_name", "content", "name"),
    [
        ("a.DBF", BINARY, "dBASE"),
        ("a.yaml", "a: 1\nb: 2\nc: 3\n", "YAML"),
        ("a.h5", "no table", "HDF5"),
        ("a.h5ad", b"\x89HDF\r\n\x1a\n" + BINARY, "AnnData"),
        ("a.rds", bz2.compress(BINARY), "RDS"),
        ("a.gpkg", make_database(), "GeoPackage"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + BINARY, "text document"),
        ("a.xls", "<html><table><tr><td>1</td></tr></table></html>", "HTML"),
        ("a.csv", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(384) + b"\x89HDF\r\n\x1a\n", "7.3"),
        ("a.bin", BINARY, "binary file of an unknown format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named_where_the_suffix_matters(read_content, file_name, content, name):
    with pytest.raises(ValueError, match=name):
        read_content(content, file_name)


@pytest.mark.parametrize(
    ("file_name", "name"),
    [
        ("diamond_ascii.ply", "PLY"),
        ("earthquakes.json", "GeoJSON"),
        ("flow_RFP_Well_A3.fcs", "FCS"),
        ("photo.jpg", "image"),
        ("picasso_locs.hdf5", "HDF5"),
    ],
)
def test_public_file_in_an_unsupported_format_is_named(public_data, file_name, name):
    with pytest.raises(UnsupportedFormatError, match=name):
        read_file(public_data / "real" / file_name)


@pytest.mark.parametrize(
    "start",
    [
        *(f"{name},y\n" for name in ["MZ", "BMI", "ID3", "PAR1", "OFF", "P1", "ply", "LASF", "ARROW1", "<b>x</b>"]),
        *["MZ,µ\n", "[x],[y]\n", "<x>,<y>\n", "[Header]\nx,y\n", '{"gain": 2}\nx,y\n', "P1\nx,y\n"],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_table_that_starts_like_a_signature_is_read(read_content, start, encoding):
    assert read_content(CSV.replace("x,y\n", start).encode(encoding)).get_dataset().coordinates.tolist() == POINTS


WRITERS = {
    "a.csv": lambda path: path.write_text(CSV),
    "a.arff": lambda path: path.write_text(f"% a\n@RELATION a\n@attribute x real\n@attribute y real\n@data{CSV[3:]}"),
    "a.xlsx": lambda path: write_points(path, read_text(CSV).get_dataset()),
    "a.npy": lambda path: np.save(path, POINTS),
    "a.parquet": FRAME.write_parquet,
    "a.mat": lambda path: savemat(path, {"X": POINTS}),
}


@pytest.mark.parametrize("suffix", [".csv", ".xls", ".npy", ".arff", ".ml", ".json", ".gz"])
@pytest.mark.parametrize("file_name", WRITERS)
def test_file_with_the_wrong_suffix_opens_by_its_content(read_content, tmp_path, file_name, suffix):
    WRITERS[file_name](tmp_path / file_name)
    content = (tmp_path / file_name).read_bytes()
    result = read_content(gzip.compress(content) if suffix == ".gz" else content, f"b{suffix}")
    assert result.get_dataset().coordinates.tolist() == POINTS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="The platform has no named pipes.")
def test_pipe_is_read(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=(CSV,), daemon=True).start()
    assert read_file(path).get_dataset().coordinates.tolist() == POINTS
