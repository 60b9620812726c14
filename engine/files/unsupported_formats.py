"""Formats that are recognised only so that the error can name them and say what to export instead."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UnsupportedFormat:
    description: str
    advice: str
    suffixes: str = ""
    """Separated by spaces, as are `mime_types`."""
    mime_types: str = ""
    """Prefixes of the MIME types that chardet reports for the format."""
    signature: bytes | None = None
    """A regular expression that matches at the start of the content, for the formats that chardet does not know."""
    weak_signature: bytes | None = None
    """A regular expression that is searched for in the header, and counts only if the suffix matches too."""

    @property
    def message(self) -> str:
        return f"It is {self.description}, which Modescope does not read. {self.advice}"


class UnsupportedFormatError(ValueError):
    """No reading option can make this file open."""


_EXPORT_TABLE = "Export the table as CSV or Parquet."
_EXPORT_POINTS = "Export the points as CSV or XYZ text, for example with CloudCompare or MeshLab."
_EXPORT_FEATURES = "Export the points as CSV with a column for each coordinate, for example with QGIS."
_EXPORT_ATOMS = "Export the coordinates as CSV."
_COPY_TABLE = "Copy the table and paste it into the window, or save it as CSV."
_COMMENT_LINES_PATTERN = rb"(?:\s*+#.*+)*+\s*+"

NUMPY_ARCHIVE = UnsupportedFormat("a NumPy .npz archive", "Save one array with numpy.save, as .npy.", ".npz")
ZIP_ARCHIVE = UnsupportedFormat("a ZIP archive", "Extract it, and open the table inside.", ".zip", "application/zip")

UNSUPPORTED_FORMATS = (
    # Containers
    NUMPY_ARCHIVE,
    ZIP_ARCHIVE,
    UnsupportedFormat(
        "a tar, 7z or RAR archive",
        "Extract it, and open the table inside.",
        ".tar .tgz .7z .rar",
        "application/x-tar application/x-7z application/vnd.rar",
    ),
    UnsupportedFormat(
        "a file compressed with bzip2, xz, Zstandard or LZ4",
        "Decompress it first. Only gzip is read directly.",
        ".bz2 .xz .zst .lz4",
        "application/x-bzip2 application/x-xz application/zstd application/x-lz4",
    ),
    # Arrays and tables
    UnsupportedFormat("an AnnData (HDF5) file", "Export the matrix or the embedding as CSV or .npy.", ".h5ad"),
    UnsupportedFormat("a NetCDF file", _EXPORT_TABLE, ".nc .nc4 .cdf", "application/x-netcdf"),
    UnsupportedFormat(
        "an HDF5 file", "Export the dataset as CSV, Parquet or .npy.", ".h5 .hdf5 .hdf .he5", "application/vnd.hdfgroup"
    ),
    UnsupportedFormat(
        "an FCS flow cytometry file",
        "Export the events as CSV, for example with FlowJo or FlowKit.",
        ".fcs .lmd",
        signature=rb"FCS\d\.\d {4}",
    ),
    UnsupportedFormat("a FITS file", _EXPORT_TABLE, ".fits .fit .fts", "application/fits"),
    UnsupportedFormat("a ROOT file", _EXPORT_TABLE, ".root", signature=rb"root\0"),
    UnsupportedFormat(
        "a Feather (Arrow IPC) file",
        _EXPORT_TABLE,
        ".feather .arrow .arrows .ipc",
        "application/vnd.apache.arrow",
        rb"FEA1\0|\xff{4}..\0\0",
    ),
    UnsupportedFormat("an Avro file", _EXPORT_TABLE, ".avro", "application/avro"),
    UnsupportedFormat("an ORC file", _EXPORT_TABLE, ".orc"),
    UnsupportedFormat(
        "a Python pickle",
        "Save the table with DataFrame.to_parquet or to_csv, or the array with numpy.save.",
        ".pkl .pickle .joblib .pt .pth",
        signature=rb"\x80[\x02-\x05]|\([dl]p\d\n|c[a-z_][\w.]*\n\w+\np\d\n",
    ),
    UnsupportedFormat(
        "an R data file (RDS or RData)",
        "Export the data frame with write.csv.",
        ".rds .rdata .rda",
        signature=rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]|A\n[23]\n\d{6}\n\d{6}\n",
    ),
    UnsupportedFormat("an SPSS file", _EXPORT_TABLE, ".sav .zsav .por", signature=rb"\$FL[23]@"),
    UnsupportedFormat(
        "a Stata file",
        "Export the data with “export delimited”.",
        ".dta",
        signature=rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    ),
    UnsupportedFormat(
        "a SAS file", _EXPORT_TABLE, ".sas7bdat .xpt", signature=rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}"
    ),
    UnsupportedFormat(
        "an Octave binary file", "Save it again with save -v7 or save -text.", signature=rb"Octave-1-[LB]"
    ),
    UnsupportedFormat("an Origin, Prism or JMP project", _EXPORT_TABLE, ".opj .opju .pzf .pzfx .prism .jmp"),
    UnsupportedFormat("an Apple Numbers spreadsheet", "Export it as .xlsx or CSV.", ".numbers"),
    UnsupportedFormat(
        "a Matrix Market file", "Export the dense matrix as CSV or .npy.", ".mtx", signature=rb"%%MatrixMarket"
    ),
    UnsupportedFormat(
        "a LIBSVM (SVMlight) file",
        "Export the dense matrix as CSV or .npy.",
        ".libsvm .svmlight",
        signature=_COMMENT_LINES_PATTERN + rb"(?:[-+]?[\d.]+(?: +\d+:(?!\d\d\s)[-+\d.eE]+){2,}+\s*\n){2}",
    ),
    # Databases and maps
    UnsupportedFormat("a GeoPackage", _EXPORT_FEATURES, ".gpkg"),
    UnsupportedFormat("an SQLite database", _EXPORT_TABLE, ".sqlite .sqlite3 .db", "application/x-sqlite3"),
    UnsupportedFormat("a DuckDB database", _EXPORT_TABLE, ".duckdb", signature=rb"(?s:.{8})DUCK.\0"),
    UnsupportedFormat("an Access database", "Export the table as CSV.", ".mdb .accdb", "application/x-msaccess"),
    UnsupportedFormat("a dBASE table", "Open it in a spreadsheet, and save it as .xlsx or CSV.", ".dbf"),
    UnsupportedFormat("a shapefile", _EXPORT_FEATURES, ".shp .shx", signature=rb"\0\0\x27\x0a"),
    UnsupportedFormat("an Esri ASCII raster", _EXPORT_FEATURES, signature=rb"(?i:\s*ncols\s+\d+\s+nrows\s)"),
    # Point clouds, meshes and molecules
    UnsupportedFormat("a PLY mesh or point cloud", _EXPORT_POINTS, ".ply", signature=rb"ply\s+(?:format|comment) "),
    UnsupportedFormat("a LAS or LAZ point cloud", _EXPORT_POINTS, ".las .laz", signature=rb"LASF(?s:.{20})\x01"),
    UnsupportedFormat("an E57 point cloud", _EXPORT_POINTS, ".e57", signature=rb"ASTM-E57"),
    UnsupportedFormat(
        "a PCD point cloud", _EXPORT_POINTS, ".pcd", signature=_COMMENT_LINES_PATTERN + rb"VERSION \S+\s+FIELDS "
    ),
    UnsupportedFormat("an STL mesh", _EXPORT_POINTS, ".stl", signature=rb"\s*solid\b.*+\s++facet normal"),
    UnsupportedFormat(
        "an OFF mesh", _EXPORT_POINTS, ".off", signature=rb"C?N?OFF" + _COMMENT_LINES_PATTERN + rb"\d+ +\d+ +\d+\s"
    ),
    UnsupportedFormat(
        "a Wavefront OBJ mesh",
        _EXPORT_POINTS,
        ".obj",
        weak_signature=rb"(?m)^v ",
        signature=rb"(?:\s*+(?:#|mtllib |usemtl |[ogs] ).*+)*+(?:\s*+v(?: +[-+\d.eE]+){3,7} *\n){3}",
    ),
    UnsupportedFormat("a VTK file", _EXPORT_POINTS, ".vtk .vtp .vtu", signature=rb"# vtk DataFile"),
    UnsupportedFormat("a Gmsh mesh", _EXPORT_POINTS, ".msh", signature=rb"\$MeshFormat"),
    UnsupportedFormat("a glTF model", _EXPORT_POINTS, ".gltf .glb", "model/gltf"),
    UnsupportedFormat("a DXF drawing", _EXPORT_POINTS, ".dxf", signature=rb"(?:\s*999\s.*\n.*)?\s*0\s+SECTION\s"),
    UnsupportedFormat(
        "a PDB structure",
        _EXPORT_ATOMS,
        ".pdb",
        weak_signature=rb"(?m)^(?:ATOM|HETATM|REMARK)",
        signature=rb"HEADER {4}.{40}\d\d-[A-Z]{3}-\d\d"
        rb"|(?:[A-Z].*+\n)*?(?:ATOM  |HETATM)[ \d]{5} .{18}[ \d-]{4}\.\d{3}",
    ),
    UnsupportedFormat(
        "a CIF or STAR file",
        _EXPORT_ATOMS,
        ".cif .star",
        signature=_COMMENT_LINES_PATTERN + rb"data_\S*\s[\s#]*(?:loop)?_",
    ),
    UnsupportedFormat("an SDF or MOL structure", _EXPORT_ATOMS, ".sdf .mol", signature=rb"(?:.*+\n){3}.{33} V[23]000"),
    # Structured text
    UnsupportedFormat(
        "a GeoJSON file",
        _EXPORT_FEATURES,
        ".geojson .topojson",
        signature=rb'\s*\{(?s:.{0,1000}?)"type"\s*:\s*"(?:Feature|FeatureCollection|Topology)"',
    ),
    UnsupportedFormat(
        "a JSON file",
        "Export the records as CSV or Parquet, for example with pandas.",
        ".json .jsonl .ndjson .ipynb",
        weak_signature=rb"\A\s*[\[{]",
        # A table may have one line of JSON metadata above it, or brackets around each row.
        signature=rb'\s*+(?!\{.*\} *\n\s*+[^\s{])[\[\s]*+\{\s*".*?"\s*:'
        rb'|\s*+\[\s*+(?:\[.*\]\s*,\s*)?\[[^\]]*,|\s*+\[\s*[-\d"][^\],]*+,[^\]]*+(?:\]\s*)?\Z',
    ),
    UnsupportedFormat(
        "a YAML file",
        "Export the records as CSV.",
        ".yaml .yml",
        signature=rb"%YAML|(?:---\s+)?- \w+: ",
        weak_signature=rb"(?m)^(?:- |\w+:\s)",
    ),
    UnsupportedFormat(
        "a KML or GPX file", _EXPORT_FEATURES, ".kml .kmz .gpx", signature=rb"\s*+(?:<[?!][^>]*>\s*)*<(?:kml|gpx)\b"
    ),
    UnsupportedFormat(
        "an HTML page",
        "Open it in a spreadsheet, and save the table as .xlsx or CSV.",
        ".html .htm .mht .mhtml",
        weak_signature=rb"\A\s*<",
        signature=rb"(?i:\s*+(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|meta|body|style|table)[\s>]|MIME-Version:)",
    ),
    UnsupportedFormat(
        "an XML file",
        "Export the table as CSV or .xlsx.",
        ".xml .svg .fods",
        weak_signature=rb"\A\s*<",
        # Column names may be in angle brackets, so without a declaration every line must be.
        signature=rb"\s*+<\?xml|(?:\s*+<.*+(?<=>))++\s*+(?:<.*+)?\Z",
    ),
    # Documents and media
    UnsupportedFormat("a PDF document", _COPY_TABLE, ".pdf", "application/pdf"),
    UnsupportedFormat(
        "a text document or a presentation",
        _COPY_TABLE,
        ".doc .docx .odt .rtf .pages .ppt .pptx .odp",
        "application/vnd.openxmlformats-officedocument.word application/vnd.openxmlformats-officedocument.presentation "
        "application/vnd.oasis.opendocument.text application/vnd.oasis.opendocument.presentation",
        rb"\{\\rtf",
    ),
    UnsupportedFormat(
        "an image",
        "Export its pixels, or the objects measured in it, as a CSV table or a .npy array with a row for each.",
        ".png .jpg .jpeg .tif .tiff .gif .bmp .webp .heic .avif .pgm .ppm .dcm .nii .czi .nd2 .lif",
        "image/ application/dicom",
        rb"P[1-6]" + _COMMENT_LINES_PATTERN + rb"(?<=\s)\d+ \d+\s*\n",
    ),
    UnsupportedFormat(
        "an audio or video file", "Export the measurements as CSV.", ".wav .mp3 .flac .mp4 .avi .mov", "audio/ video/"
    ),
)
