"""rapidSTORM's localization tables: space-separated columns, described by an XML element in the first line."""

import re

from modescope.engine.data.table import Role

_HEADER = re.compile(r"#\s*<localizations\b.*")
_FIELD_IDENTIFIER = re.compile(r'<field\b[^<>]*?\bidentifier="([^"]*)"')
_POSITION = re.compile(r"Position-[0-2]-0")


def find_roles(text: str, column_count: int) -> dict[int, Role]:
    """Return PASSTHROUGH for each non-position column, if `text` has a rapidSTORM header of `column_count` fields."""
    header = _HEADER.match(text)
    identifiers = _FIELD_IDENTIFIER.findall(header[0]) if header else []
    if len(identifiers) != column_count or not any(map(_POSITION.fullmatch, identifiers)):
        return {}
    return {index: Role.PASSTHROUGH for index, name in enumerate(identifiers) if not _POSITION.fullmatch(name)}
