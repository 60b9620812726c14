"""The result types of the format readers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from modescope.engine.data.table import Role, Table
from modescope.engine.files.read_options import ReadOptions


@dataclass(frozen=True)
class Ambiguity:
    """A read option that the file does not determine. The table was parsed with a guessed value."""

    message: str
    option_name: str
    """The field of ReadOptions that resolves it."""
    candidates: tuple[str | int, ...]
    """The likely values of that field."""


@dataclass(frozen=True, eq=False)
class ParsedTable:
    table: Table
    options: ReadOptions = field(default_factory=ReadOptions)
    """The effective options. One that does not apply to this format is None."""
    declared_roles: Mapping[int, Role] = field(default_factory=dict)
    """The roles that the file itself declares, by column index."""
    notes: tuple[str, ...] = ()
    ambiguity: Ambiguity | None = None
    sheet_names: tuple[str, ...] = ()
