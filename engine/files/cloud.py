"""Loading a file as a `Cloud` in one call, for scripts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modescope.engine.data.column_names import find_column
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import Role, Table
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file
from modescope.engine.method import Cloud


def read_cloud(
    path: str | Path,
    columns: Sequence[str],
    weight: str | None = None,
    standardise: bool = False,
    components: int | None = None,
    **options: Any,
) -> Cloud:
    """Return the named columns, in the file's order, as the window would cluster them.

    A row with a missing value is skipped. The cloud's `ids` are the 0-based indices of the remaining data rows.
    `options` are those of `ReadOptions`.
    """
    result = read_file(path, ReadOptions(**options))
    if (ambiguity := result.ambiguity) is not None:
        choices = " or ".join(f"{ambiguity.option_name}={candidate!r}" for candidate in ambiguity.candidates)
        raise ValueError(f"{path} is ambiguous. {ambiguity.message} Say so with {choices}.")
    table = result.table
    return Dataset.from_table(table, _assign_roles(table, columns, weight), standardise, components).cloud


def _assign_roles(table: Table, columns: Sequence[str], weight: str | None) -> tuple[Role, ...]:
    requested_roles = {find_column(table.names, name): Role.COORDINATE for name in columns}
    if weight is not None:
        requested_roles[find_column(table.names, weight)] = Role.WEIGHT
    return tuple(requested_roles.get(index, Role.PASSTHROUGH) for index in range(len(table.names)))
