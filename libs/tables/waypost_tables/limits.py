"""Sizes past which a table is refused. docs/tables.md states them."""

MB = 2**20

LINE_BYTES = 8 * MB  # Also bounds a record that quoted line breaks spread over many lines.
COLUMNS = 2_000
HEADER_ROWS = 50  # The header is among a file's first rows.
JSON_ARRAY_BYTES = 128 * MB  # Unlike JSON Lines, an array is held whole.
XLSX_BYTES = 512 * MB  # Unpacked.
XLSX_ROWS = 1_048_576  # Excel's own limit.
SUBTITLE_BYTES = 8 * MB  # Ten hours of speech take about 1 MB.
UNPACK_RATIO = 500  # Real logs unpack to 5 to 40 times their size.
UNPACK_FREE_BYTES = 256 * MB  # Up to here any ratio is fine.

BLOCK_BYTES = 24 * MB
BATCH_ROWS = 500_000
BATCH_CELLS = 5_000_000


def batch_rows(columns: int) -> int:
    """How many rows of this width make a batch."""
    return min(BATCH_ROWS, BATCH_CELLS // max(columns, 1))
