"""Read a table of results as people save it."""

from condbias.table.problems import TableError
from condbias.table.read import read_table
from condbias.table.result import Table

__all__ = ["Table", "TableError", "read_table"]
