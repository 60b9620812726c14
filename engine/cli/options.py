"""The options of `modescope cluster`."""

import argparse
from pathlib import Path
from typing import Any

from modescope.engine.cluster.registry import METHODS
from modescope.engine.density.kernels import KERNELS
from modescope.engine.files.read_options import DECIMAL_SEPARATORS, SEPARATORS

METHOD_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "sigma": (
        "--sigma",
        {
            "type": float,
            "metavar": "S",
            "help": "the bandwidth σ, in the data's units unless --scale standard is given",
        },
    ),
    "kernel": ("--kernel", {"choices": list(KERNELS), "help": "mean shift's kernel"}),
    "n_clusters": (
        "--clusters",
        {"type": int, "metavar": "N", "help": "the number of clusters, for mean shift and kernel k-means"},
    ),
    "outlier_share": (
        "--outlier-share",
        {"type": float, "metavar": "P", "help": "SVC's share of outliers, p = 1/(nC)"},
    ),
    "outliers": (
        "--outliers",
        {"choices": ["nearest", "noise"], "help": "whether SVC's outliers join a cluster or get -1"},
    ),
    "labelling": ("--labelling", {"choices": ["contour", "spectral"], "help": "how SVC tells its clusters apart"}),
    "level_ratio": (
        "--level-ratio",
        {"type": float, "metavar": "R", "help": "cut SVC's field at this multiple of the boundary's level"},
    ),
    "min_cluster_size": (
        "--min-cluster-size",
        {"type": int, "metavar": "N", "help": "dissolve clusters of fewer points"},
    ),
    "min_prominence": (
        "--min-prominence",
        {"type": float, "metavar": "P", "help": "merge modes that stand out less, from 0 to 1"},
    ),
    "min_density": (
        "--min-density",
        {"type": float, "metavar": "D", "help": "mean shift's threshold, below which points are noise"},
    ),
    "max_iter": ("--max-iter", {"type": int, "metavar": "N", "help": "the most steps that a point climbs"}),
    "seed": ("--seed", {"type": int, "metavar": "N", "help": "the seed of kernel k-means' starts"}),
}
"""The flag for each field of a method. A method accepts those for which it has a field."""


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [options]"
    parser.epilog = "What is not given is chosen from the data, as the window would."
    parser.add_argument("file", type=Path, metavar="FILE", help="a table, or a project")

    add = parser.add_argument_group("what to write").add_argument
    add("--labels", type=Path, metavar="OUT.csv", help="every row with its cluster, as .csv or .xlsx")
    add("--cluster-table", type=Path, metavar="OUT.csv", help="each cluster's size, mode and spread, as .csv or .xlsx")
    add("--plot", type=Path, metavar="OUT.png", help="a figure, as .png, .svg or .pdf")

    add = parser.add_argument_group("what to cluster").add_argument
    add("--columns", metavar="A,B", help="the coordinates, by name or by number from 1")
    add("--weights", metavar="COLUMN", help="the column of the points' weights")
    add("--scale", choices=["none", "standard"], help="whether to give every coordinate a standard deviation of 1")
    add("--components", type=_parse_positive_integer, metavar="K", help="cluster on the first K principal components")
    add("--sample", type=_parse_positive_integer, metavar="N", help="fit to N points, and label the rest from those")

    add = parser.add_argument_group("how to cluster").add_argument
    add("--settings", type=Path, metavar="PROJECT", help="take the columns, scaling, method and view from a project")
    add("--method", choices=list(METHODS), help=f"{next(iter(METHODS))} unless given")
    add("--C", type=float, dest="cap", metavar="C", help="SVC's cap on each β, from 1/n up")
    for name, (flag, keywords) in METHOD_OPTIONS.items():
        add(flag, dest=name, **keywords)

    add = parser.add_argument_group("how to read the file").add_argument
    add("--encoding", metavar="NAME", help="the character encoding of a text file, such as utf-8 or cp1250")
    add("--separator", choices=list(SEPARATORS), help="what parts the cells of a line")
    add("--decimal", choices=list(DECIMAL_SEPARATORS), help="the decimal mark, where the file leaves it open")
    add("--header-line", type=int, metavar="N", help="the line that holds the names, or 0 for none")
    add("--sheet", metavar="NAME", help="a workbook's sheet, or a MATLAB file's variable")
    add("--missing", type=float, metavar="NUMBER", help="a number that stands for no value, such as -999")


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"“{text}” is not a whole number above 0")
    return int(text)
