"""One module for each file format, each with `read_table(path, options, progress) -> ParsedTable`."""
