"""The options that override what the readers detect in a file."""

from dataclasses import dataclass

SEPARATORS = {
    "tab": "\t",
    "semicolon": ";",
    "bar": "|",
    "comma": ",",
    "spaces": " ",
    "wide-spaces": "  ",
    "none": "\x1f",
}
"""By name. One separator is any run of whitespace for "spaces", and a run of two or more for "wide-spaces"."""
DECIMAL_SEPARATORS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. A field that is None is detected from the file."""

    separator: str | None = None
    """A key of SEPARATORS."""
    decimal: str | None = None
    """A key of DECIMAL_SEPARATORS. It applies to ambiguous columns, such as one of 1,234 and 5,678."""
    header_line: int | None = None
    """The 1-based line number of the header, or 0 if there is none."""
    sheet: str | None = None
    """A workbook's sheet, or a MATLAB file's variable."""
    missing: float | None = None
    """The sentinel for a missing value, such as −999."""
    encoding: str | None = None
    """The name of a Python codec, for text formats."""

    def __post_init__(self) -> None:
        if self.separator not in (None, *SEPARATORS):
            raise ValueError(f"The separator must be one of: {', '.join(SEPARATORS)}.")
        if self.decimal not in (None, *DECIMAL_SEPARATORS):
            raise ValueError(f"The decimal mark must be one of: {', '.join(DECIMAL_SEPARATORS)}.")
        if self.header_line is not None and self.header_line < 0:
            raise ValueError("The header's line must be 1 or more, or 0 for no header.")
        if self.encoding is not None:
            try:
                # Unlike codecs.lookup, this rejects codecs that are not character encodings, such as base64.
                b"\xff".decode(self.encoding, errors="replace")
            except LookupError, ValueError:
                raise ValueError(
                    f"Unknown encoding {self.encoding!r}. Use the name of a Python codec, such as utf-8 or cp1252."
                ) from None
