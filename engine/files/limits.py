"""Upper bounds on the size of an input file and of its table."""

# Well above realistic inputs. They bound the time and memory used for a corrupt or highly compressed file.
MAX_TABLE_COLUMNS = 50_000
MAX_TABLE_CELLS = 200_000_000
MAX_TEXT_BYTES = 4_000_000_000
# Also the limit on one cell. A row of 50,000 full-precision numbers takes an eighth of it.
MAX_LINE_LENGTH = 10_000_000


def check_table_size(row_count: int, column_count: int) -> None:
    if column_count > MAX_TABLE_COLUMNS:
        raise ValueError(f"The table has {column_count:,} columns, and the limit is {MAX_TABLE_COLUMNS:,}.")
    if row_count * column_count > MAX_TABLE_CELLS:
        raise ValueError(f"The table has more than {MAX_TABLE_CELLS:,} cells, which is the limit.")
