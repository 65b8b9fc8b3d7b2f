"""Splits delimited text into cells, as Python's `csv` does with `skipinitialspace`."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memchr, memcpy

from condbias._kernels.column cimport Span, cell_text, column_of, is_visible, poll

cnp.import_array()

cdef extern from "Python.h":
    const bint PY_LITTLE_ENDIAN

cdef enum:
    # A quoted cell that passes this many bytes and goes on to another line was never meant to be one.
    LONGEST_QUOTED = 131072


cdef struct Cursor:
    const char* text
    int32_t place
    int32_t end
    char delimiter
    bint from_sheet
    bint in_row
    int32_t line
    int32_t row_start
    int32_t row_line
    # The line of the first row with a misplaced quotation mark, or 0.
    int32_t fault


cdef inline void begin_row(Cursor* at) noexcept nogil:
    at.row_start, at.row_line, at.in_row = at.place, at.line, True


cdef inline void mark_fault(Cursor* at) noexcept nogil:
    if not at.fault:
        at.fault = at.row_line


cdef inline bint is_break(char byte) noexcept nogil:
    return byte == c'\n' or byte == c'\r'


cdef inline bint ends_line(const char* place) noexcept nogil:
    return (place[0] == c'\n') | ((place[0] == c'\r') & (place[1] != c'\n'))


cdef inline int32_t end_of_bare(const Cursor* at, int32_t place) noexcept nogil:
    cdef uint64_t ones = 0x0101010101010101ULL, word, unlike, hits
    # Eight bytes at a time, to the first that is the delimiter or below 14, as line breaks are.
    while PY_LITTLE_ENDIAN and place <= at.end - 8:
        memcpy(&word, at.text + place, 8)
        unlike = word ^ (ones * <unsigned char>at.delimiter)
        hits = ((unlike - ones) & ~unlike | (word - 14 * ones) & ~word) >> 7 & ones
        if hits:
            # The product brings the number of the lowest hit's byte to the top.
            place += <int32_t>((hits & (~hits + 1)) * 0x0001020304050607ULL >> 56)
            break
        place += 8
    while place < at.end and at.text[place] != at.delimiter and not is_break(at.text[place]):
        place += 1
    return place


cdef inline int32_t closing_mark(Cursor* at, int32_t start) noexcept nogil:
    """Where a quoted cell closes, or the end of the text."""
    cdef int32_t place = start
    while place < at.end:
        if at.text[place] == c'"':
            if at.text[place + 1] != c'"':
                return place
            place += 1
        elif is_break(at.text[place]) and ends_line(at.text + place) and not at.from_sheet:
            at.line += 1
            if place - start > LONGEST_QUOTED:
                break
        place += 1
    return at.end


cdef inline Span next_cell(Cursor* at) noexcept nogil:
    """Reading one byte past the text is safe, as it ends with a NUL."""
    cdef int32_t place = at.place
    cdef Span span
    while at.text[place] == c' ':
        place += 1
    if at.text[place] != c'"':
        span.start = place
        span.stop = place = end_of_bare(at, place)
    else:
        span.start = place + 1
        span.stop = place = closing_mark(at, span.start)
        if place == at.end:
            mark_fault(at)
        else:
            place = end_of_bare(at, place + 1)
            if place > span.stop + 1:
                mark_fault(at)
                span.stop = place
    at.in_row = place < at.end and at.text[place] == at.delimiter
    if at.text[place] == c'\r' and at.text[place + 1] == c'\n':
        place += 1
    at.place = place + (place < at.end)
    return span


cdef Py_ssize_t delimiters_on_line(const char* text, int32_t place, int32_t end, char delimiter) noexcept nogil:
    cdef Py_ssize_t count = 0
    while place < end and not is_break(text[place]):
        count += text[place] == delimiter
        place += 1
    return count


cdef inline void end_row(Cursor* at, Py_ssize_t cells) noexcept nogil:
    cdef int32_t last = at.place - 1
    if at.line > at.row_line and cells > 1:
        # Two ditto marks would otherwise join two whole rows into one.
        while last > at.row_start and not ends_line(at.text + last - 1):
            last -= 1
        if (
            delimiters_on_line(at.text, at.row_start, at.end, at.delimiter) == cells - 1
            and delimiters_on_line(at.text, last, at.end, at.delimiter) == cells - 1
        ):
            mark_fault(at)
    at.line += 1


cdef list next_row(Cursor* at):
    cdef list cells = []
    begin_row(at)
    while at.in_row:
        poll(len(cells))
        cells.append(cell_text(at.text, next_cell(at)))
    end_row(at, len(cells))
    return cells


cdef list row_again(Cursor at):
    at.place, at.line = at.row_start, at.row_line
    return next_row(&at)


cdef struct Slot:
    # Where a column's spans go, if it is wanted; and the first byte and the length of its name.
    Span* spans
    char initial
    Py_ssize_t length


cdef enum Look:
    BLANK
    DOUBTFUL
    PLAIN


cdef inline Look store_row(
    Cursor* at, const Slot* slots, Py_ssize_t width, Py_ssize_t widest, Py_ssize_t row
) noexcept nogil:
    """A plain row is certainly not blank, the header again, a comment, unsplit or too wide."""
    cdef Py_ssize_t column, cells = 0
    cdef bint empty = True, unlike_header = False, overflows = False
    cdef char first = 0
    cdef Span span
    begin_row(at)
    while at.in_row:
        span = next_cell(at)
        if span.start < span.stop:
            first, empty = at.text[span.start], False
            if cells >= width:
                overflows = True
            elif is_visible(first) and (first != slots[cells].initial or span.stop - span.start < slots[cells].length):
                unlike_header = True
        if cells < width and slots[cells].spans:
            slots[cells].spans[row] = span
        cells += 1
    end_row(at, cells)
    if empty:
        return BLANK
    for column in range(cells, width):
        if slots[column].spans:
            slots[column].spans[row] = Span(0, 0)
    if cells == 1 and (width > 1 or first == c'#' or first == c'`'):
        return DOUBTFUL
    return PLAIN if unlike_header and not overflows and cells <= widest else DOUBTFUL


cdef inline Py_ssize_t occurrences(const char* text, Py_ssize_t size, char byte) noexcept nogil:
    """A line feed stands for any way of ending a line."""
    cdef Py_ssize_t start = 0, place, total = 0
    cdef unsigned char count
    while start < size:
        # Counting in bytes fills a vector with the most of them.
        count = 0
        if byte == c'\n':
            for place in range(start, min(start + 224, size)):
                count += ends_line(text + place)
        else:
            for place in range(start, min(start + 224, size)):
                count += text[place] == byte
        total, start = total + count, start + 224
    return total


@cython.final
cdef class Delimited:
    """UTF-8 text whose lines end in any of the three usual ways.

    Text `from_sheet` was written from a workbook: each row counts as one line, and only numbers are unquoted.
    `head` and `body` also return the line of the first row with a misplaced quotation mark, or 0.
    """

    cdef bytes text
    cdef readonly Py_ssize_t line_breaks
    cdef readonly bint from_sheet

    def __cinit__(self, bytes text not None, bint from_sheet=False):
        if len(text) >= INT32_MAX - 2:
            raise OverflowError("The text is too long to split.")
        self.text, self.from_sheet = text, from_sheet
        self.line_breaks = occurrences(text, len(text), c'\n')

    cdef Cursor start(self, str delimiter) except *:
        return Cursor(self.text, 0, <int32_t>len(self.text), ord(delimiter), self.from_sheet, False, 1, 0, 1, 0)

    def count(self, str delimiter):
        return occurrences(self.text, len(self.text), ord(delimiter))

    def on_first_lines(self, str characters, Py_ssize_t count):
        """Those of some ASCII characters that stand on the first lines that hold more than white space."""
        cdef const char* text = self.text
        cdef const char* end = text + len(self.text)
        cdef const char* place = text
        while place < end and count > 0:
            while place < end and not is_visible(place[0]):
                place += 1
            while place < end and not is_break(place[0]):
                place += 1
            count -= 1
        return [character for character in characters if memchr(text, ord(character), place - text)]

    def head(self, str delimiter, Py_ssize_t count):
        """The lines and the cells of the first rows that are not blank."""
        cdef Cursor at = self.start(delimiter)
        cdef list cells, lines = [], rows = []
        while at.place < at.end and len(rows) < count:
            poll(at.line)
            cells = next_row(&at)
            if (is_visible(at.text[at.row_start]) and at.text[at.row_start] not in (c'"', at.delimiter)) or (
                "".join(cells).strip()
            ):
                lines.append(at.row_line)
                rows.append(cells)
        return lines, rows, at.fault

    def body(self, str delimiter, Py_ssize_t first_line, list names not None, wanted, Py_ssize_t widest, keeps):
        """The lines of the rows from `first_line` on, and the `wanted` columns by their numbers.

        Empty rows are passed over, and short ones padded. `keeps(line, cells)` judges any row that may be
        blank, a comment or the header's `names` again, or has one cell of several, a filled cell
        past the header's last, or more cells than `widest`.
        """
        cdef Cursor at = self.start(delimiter)
        cdef Py_ssize_t column, size = 0, width = len(names)
        cdef cnp.npy_intp most = self.line_breaks + 1, slot_bytes = width * sizeof(Slot)
        cdef cnp.ndarray slot_storage = cnp.PyArray_ZEROS(1, &slot_bytes, cnp.NPY_UINT8, 0)
        cdef Slot* slots = <Slot*>cnp.PyArray_DATA(slot_storage)
        cdef cnp.ndarray storage, line_storage = cnp.PyArray_EMPTY(1, &most, cnp.NPY_INT64, 0)
        cdef int64_t* lines = <int64_t*>cnp.PyArray_DATA(line_storage)
        cdef dict columns = {}
        cdef bytes name
        cdef Look look
        for column in range(width):
            name = (<str?>names[column]).encode()
            slots[column].initial, slots[column].length = (<const char*>name)[0], len(name)
            if column in wanted:
                columns[column] = storage = cnp.PyArray_EMPTY(1, &most, cnp.NPY_INT64, 0)
                slots[column].spans = <Span*>cnp.PyArray_DATA(storage)
        while at.place < at.end:
            poll(at.line)
            look = store_row(&at, slots, width, widest, size)
            if at.fault:
                break
            if look == BLANK or at.row_line < first_line:
                continue
            if look == PLAIN or keeps(at.row_line, row_again(at)):
                lines[size] = at.row_line
                size += 1
        for column in list(columns):
            columns[column] = column_of(self.text, columns[column], size, self.from_sheet)
        return line_storage[:size], columns, at.fault
