"""A script that reads one sheet of a workbook: a pickled request in, a pickled reply out.

Calamine allocates the whole rectangle around a sheet's cells, and aborts the process when a far-away
cell or a damaged file asks for too much. So it runs here, in a process of its own with capped memory.
"""

import contextlib
import io
import pickle
import sys
from typing import Any


def _plain(cell: Any) -> str | float:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, str | int | float):
        return cell
    # An error cell holds its text, such as #DIV/0!, in `value`; the rest are dates and times.
    return str(getattr(cell, "value", cell))


def _read(
    data: bytes, wanted: str | None, max_rows: int, max_columns: int, max_cells: int
) -> tuple[str, Any]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        chosen = visible
        if len(visible) > 1:
            chosen = [name for name in visible if book.get_sheet_by_name(name, load_merged_cells=False).end]
        if len(chosen) > 1:
            return "several", chosen
        if not chosen:
            return "rows", (None, [])
    else:
        chosen = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        chosen = chosen or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
        if not chosen:
            return "absent", names
    sheet = book.get_sheet_by_name(chosen[0], load_merged_cells=False)
    height, width = (index + 1 for index in sheet.end or (0, 0))
    if height > max_rows or width > max_columns or height * width > max_cells:
        return "large", (height, width)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    filled = [
        (line, list(map(_plain, row))) for line, row in enumerate(rows, start=1) if row.count("") < width
    ]
    return "rows", (sheet.name, filled)


if __name__ == "__main__":
    sys.path[:], memory, *request = pickle.load(sys.stdin.buffer)
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError, OSError):  # A lower cap is in force, or the system has none.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    pickle.dump(_read(*request), sys.stdout.buffer)
