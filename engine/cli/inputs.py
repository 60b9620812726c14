"""The dataset that the options of `modescope cluster` describe: the file, its columns and their scaling."""

import csv
from argparse import Namespace
from dataclasses import fields, replace

from modescope.engine.core.formatting import format_count, quote_text
from modescope.engine.data.column_names import find_column
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import build_edited_table, describe_skipped_rows
from modescope.engine.data.roles import have_different_units
from modescope.engine.data.table import Role, Table
from modescope.engine.files.project_file import Manifest, is_project_path, load_project
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file


def load_dataset(options: Namespace, manifest: Manifest | None) -> tuple[Dataset, list[str]]:
    """Return the points to cluster, and the notes about the file."""
    notes: list[str] = []
    if is_project_path(options.file):
        dataset = load_project(options.file).dataset
        if not overrides_project_points(options):
            return dataset, [*filter(None, [describe_skipped_rows(dataset)])]
        table, roles = build_edited_table(dataset), dataset.roles
    else:
        read_options = ReadOptions(**{field.name: getattr(options, field.name) for field in fields(ReadOptions)})
        if manifest and read_options.missing is None:
            read_options = replace(read_options, missing=manifest.missing_value)
        import_result = read_file(options.file, read_options)
        if (ambiguity := import_result.ambiguity) is not None:
            flags = " or ".join(
                f"--{ambiguity.option_name.replace('_', '-')} {candidate}" for candidate in ambiguity.candidates
            )
            raise ValueError(f"{options.file} is ambiguous. {ambiguity.message} Say so with {flags}.")
        table, roles, notes = import_result.table, import_result.roles, list(import_result.file_notes)
    roles = _assign_roles(options, manifest, table, roles)
    if options.scale or options.sigma is not None:
        standardise = options.scale == "standard"
    elif manifest:
        standardise = manifest.is_standardised
    else:
        standardise = have_different_units(
            [column for column, role in zip(table.columns, roles, strict=True) if role is Role.COORDINATE]
        )
    components = options.components or (manifest.component_count if manifest else None)
    if components and components > roles.count(Role.COORDINATE):
        raise ValueError(f"{format_count(roles.count(Role.COORDINATE), 'column')} cannot give {components} components.")
    dataset = Dataset.from_table(table, roles, standardise, components)
    return dataset, [*notes, *filter(None, [describe_skipped_rows(dataset)])]


def overrides_project_points(options: Namespace) -> bool:
    """Return whether the options override the points or the units saved in a project."""
    return any(
        getattr(options, name) is not None
        for name in ("settings", "columns", "weights", "scale", "components", "sigma")
    )


def find_project_columns(manifest: Manifest, table: Table, role: Role) -> list[int]:
    return [find_column(table.names, entry.name) for entry in manifest.columns if entry.role is role]


def parse_column_list(table: Table, text: str) -> list[int]:
    """Return the columns that a flag names. A name with a comma in it is quoted, as in CSV."""
    names = [text] if text in table.names else next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    index_by_number = {str(index + 1): index for index in range(len(table.names)) if str(index + 1) not in table.names}
    indices = [index_by_number[name] if name in index_by_number else find_column(table.names, name) for name in names]
    if len(set(indices)) < len(indices):
        raise ValueError(f"{quote_text(text)} names a column twice.")
    return indices


def _assign_roles(
    options: Namespace, manifest: Manifest | None, table: Table, suggested_roles: tuple[Role, ...]
) -> tuple[Role, ...]:
    """Give each role to the columns that the flags name, or else the project, or else the suggestion."""
    requested: dict[Role, list[int]] = {}
    if options.columns is not None:
        requested[Role.COORDINATE] = parse_column_list(table, options.columns)
    if options.weights is not None:
        requested[Role.WEIGHT] = parse_column_list(table, options.weights)
    for role in (Role.COORDINATE, Role.WEIGHT):
        if manifest and role not in requested:
            requested[role] = find_project_columns(manifest, table, role)
    for index in set(requested.get(Role.COORDINATE, ())) & set(requested.get(Role.WEIGHT, ())):
        raise ValueError(f"The column {quote_text(table.names[index])} cannot be both a coordinate and the weight.")
    roles = [Role.PASSTHROUGH if role in requested else role for role in suggested_roles]
    for role, indices in requested.items():
        for index in indices:
            roles[index] = role
    return tuple(roles)
