"""A script that reads one sheet of a workbook: a pickled request in, a pickled reply out.

Calamine allocates the whole rectangle around a sheet's cells, and aborts the process when a far-away
cell or a damaged file asks for too much. So it runs here, in a process of its own with capped memory.
"""

import contextlib
import csv
import io
import pickle
import sys
from functools import partial
from typing import Any


def _plain(cell: Any) -> str | float:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return int(cell)
    if isinstance(cell, str | int | float):
        return cell
    # An error cell holds its text, such as #DIV/0!, in `value`; the rest are dates and times.
    return str(getattr(cell, "value", cell))


def _text(sheet: Any, count: int | None = None) -> bytes:
    """CSV in which all but the numbers are quoted."""
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_plain, row) if row.count("") < len(row) else () for row in rows)
    return text.getvalue().encode()


def _read(data: bytes, wanted: str | None, head_rows: int, limits: tuple[int, int, int]) -> tuple[str, Any]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(chosen) > 1:
            heads = {sheet.name: _text(sheet, head_rows) for sheet in map(load, chosen) if sheet.end}
            if len(heads) > 1:
                return "several", heads
            chosen = list(heads)
        if not chosen:
            return "text", (None, b"")
    else:
        chosen = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        chosen = chosen or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
        if not chosen:
            return "absent", names
    sheet = load(chosen[0])
    height, width = (index + 1 for index in sheet.end or (0, 0))
    if any(size > limit for size, limit in zip((height, width, height * width), limits, strict=True)):
        return "large", (height, width)
    return "text", (sheet.name, _text(sheet))


if __name__ == "__main__":
    sys.path[:], memory, *request = pickle.load(sys.stdin.buffer)
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError, OSError):  # A lower cap is in force, or the system has none.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    pickle.dump(_read(*request), sys.stdout.buffer)
