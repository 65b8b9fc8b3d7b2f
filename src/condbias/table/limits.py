"""The largest input that is read."""

MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 30_000_000
MAX_BYTES = 256 * 2**20
MAX_LINE_LENGTH = 100_000
MAX_UNZIPPED_BYTES = 2**30
MAX_WORKBOOK_MEMORY = 2 * 2**30
MAX_WORKBOOK_SECONDS = 120

# The header is looked for, and columns are told apart, in this many rows.
HEAD_ROWS = 200
