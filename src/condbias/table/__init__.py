"""Read a table of results as people save it."""

from .problems import TableError
from .read import read_table
from .result import Table

__all__ = ["Table", "TableError", "read_table"]
