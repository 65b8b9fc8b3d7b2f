"""From numerals to correctly rounded floats, noting what each shows of the file's decimal mark."""

cimport cython
cimport numpy as cnp
from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, fma
from libc.stdint cimport int64_t, uint8_t, uint64_t

from condbias._kernels.column cimport Column, Span, cell_text, is_quoted, poll

cnp.import_array()

cdef enum Form:
    ABSENT
    UNMARKED
    # Two digits or more, and nothing but a sign besides.
    WHOLE_NUMBER
    POINT
    COMMA
    # As in 1.234, whose mark may separate thousands. It is read as a decimal mark.
    POINT_OR_THOUSANDS
    COMMA_OR_THOUSANDS
    FORMS

cdef enum:
    # The parts of a cell.
    VALUE
    ERROR
    LOWER
    UPPER
    PARTS

cdef enum:
    LONGEST = 200
    # So many digits fit 64 bits, and so many powers of ten are exact.
    MOST_DIGITS = 19
    LAST_POWER = 22

LONGEST_CELL = LONGEST
WHOLE = WHOLE_NUMBER
PROVES = {".": POINT, ",": COMMA}
AMBIGUOUS = {".": POINT_OR_THOUSANDS, ",": COMMA_OR_THOUSANDS}

cdef double[LAST_POWER + 1] POWERS = [float(10 ** <object>power) for power in range(LAST_POWER + 1)]


cdef struct Numeral:
    double value
    Form form


cdef inline bint is_digit(char byte) noexcept nogil:
    return <unsigned char>(byte - c'0') < 10


cdef inline const char* past_digits(const char* place, const char* stop, uint64_t* number) noexcept nogil:
    """Appends the digits to a number, which wraps around if there are too many."""
    cdef uint64_t total = number[0]
    while place < stop and is_digit(place[0]):
        total = 10 * total + <uint64_t>(place[0] - c'0')
        place += 1
    number[0] = total
    return place


cdef inline const char* past_spaces(const char* place, const char* stop) noexcept nogil:
    while place < stop and place[0] == c' ':
        place += 1
    return place


cdef inline double scaled(uint64_t digits, int64_t exponent) noexcept nogil:
    """digits × 10^exponent, correctly rounded; or NaN where that takes more than two doubles to settle."""
    if not -LAST_POWER <= exponent <= LAST_POWER:
        return NAN
    cdef double power = POWERS[-exponent if exponent < 0 else exponent]
    cdef double high = <double>digits, low, leading, rest
    if digits <= (<uint64_t>1) << 53:
        return high / power if exponent < 0 else high * power
    low = <double><int64_t>(digits - <uint64_t>high)
    if exponent < 0:
        leading = high / power
        rest = (fma(-leading, power, high) + low) / power
    else:
        leading = fma(high, power, 0.0)
        rest = fma(low, power, fma(high, power, -leading))
    # `rest` has had two roundings at most, so the true sum lies between these two.
    high, low = fma(rest, 1 + 1e-15, leading), fma(rest, 1 - 1e-15, leading)
    return high if high == low else NAN


cdef double by_python(const char* start, const char* stop, char mark) except? -1:
    cdef char* end
    if mark == c',':
        return float(start[:stop - start].replace(b",", b"."))
    return PyOS_string_to_double(start, &end, NULL)


cdef inline Py_ssize_t read_plain(const char* start, const char* stop, Numeral* numeral) except -1:
    """Reads [+-]1[.2][e[+-]3], with either mark, from the start of some text. Returns its length, or 0."""
    cdef const char* whole = start + (start < stop and start[0] in b"+-")
    cdef uint64_t digits = 0, power = 0
    cdef const char* place = past_digits(whole, stop, &digits)
    cdef const char* first
    cdef Py_ssize_t before = place - whole, after = 0, zeros = 0
    cdef int64_t exponent = 0
    cdef bint fits = True, bare = True
    cdef char mark = 0
    if not before:
        return 0
    if place + 1 < stop and place[0] in b".," and is_digit(place[1]):
        mark, first = place[0], place + 1
        place = past_digits(first, stop, &digits)
        after = place - first
    if before + after > MOST_DIGITS:
        while whole + zeros < place and whole[zeros] in b"0.,":
            zeros += 1
        fits = before + after - (zeros - (zeros > before)) <= MOST_DIGITS
    if place + 1 < stop and place[0] in b"eE":
        first = place + 1 + (place[1] in b"+-")
        place, bare = past_digits(first, stop, &power), False
        if place == first:
            return 0
        if place - first > 9:
            fits = False
        else:
            exponent = -<int64_t>power if (first - 1)[0] == c'-' else <int64_t>power
    numeral.value = scaled(digits, exponent - after) if fits else NAN
    if numeral.value != numeral.value:
        numeral.value = by_python(whole, place, mark)
    if start[0] == c'-':
        numeral.value = -numeral.value
    if not mark:
        numeral.form = WHOLE_NUMBER if bare and before > 1 else UNMARKED
    elif after == 3 and before <= 3 and whole[0] != c'0' and bare:
        numeral.form = POINT_OR_THOUSANDS if mark == c'.' else COMMA_OR_THOUSANDS
    else:
        numeral.form = POINT if mark == c'.' else COMMA
    return place - start


cdef Numeral read_any(str text) except *:
    """A numeral that the grammar of cells has passed, whose digits may be grouped."""
    cdef Numeral numeral
    cdef Py_ssize_t size
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    if size and read_plain(start, start + size, &numeral) == size:
        return numeral
    text = text.replace(" ", "").replace("'", "")
    mark, other = ".," if text.rfind(".") > text.rfind(",") else ",."
    if mark not in text:
        return Numeral(float(text), UNMARKED)
    if text.count(mark) > 1:
        mark, other = other, mark
    return Numeral(float(text.replace(other, "").replace(",", ".")), POINT if mark == "." else COMMA)


def is_plain(str text not None):
    """Whether a cell is a numeral and nothing else, with no groups of digits."""
    cdef Numeral numeral
    cdef Py_ssize_t size
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    return 0 < size <= LONGEST and read_plain(start, start + size, &numeral) == size


@cython.final
cdef class Numerals:
    """One number or NaN for each row, with the form of its numeral."""

    cdef readonly cnp.ndarray values, forms
    cdef Py_ssize_t counts[<int>FORMS]

    def count(self, Py_ssize_t form):
        """The number of numerals that have a form."""
        return self.counts[form] if ABSENT < form < FORMS else 0


cdef Numerals no_numerals(cnp.npy_intp size):
    cdef Numerals numerals = Numerals.__new__(Numerals)
    cdef Py_ssize_t row
    numerals.values = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    numerals.forms = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, 0)
    cdef double* values = <double*>cnp.PyArray_DATA(numerals.values)
    for row in range(size):
        values[row] = NAN
    return numerals


cdef struct Store:
    double* values
    uint8_t* forms
    Py_ssize_t* counts


cdef inline int put(list parts, Store* stores, int part, Py_ssize_t row, Py_ssize_t size, Numeral* numeral) except -1:
    cdef Store* store = &stores[part]
    cdef Numerals made
    if not store.values:
        parts[part] = made = no_numerals(size)
        store.values, store.forms = <double*>cnp.PyArray_DATA(made.values), <uint8_t*>cnp.PyArray_DATA(made.forms)
        store.counts = &made.counts[0]
    store.values[row], store.forms[row] = numeral.value, numeral.form
    store.counts[<int>numeral.form] += 1
    return 0


cdef inline Py_ssize_t plus_minus(const char* place, const char* stop) noexcept nogil:
    """The length of a leading ± or +/-, or 0."""
    if stop - place > 2 and <uint8_t>place[0] == 0xC2 and <uint8_t>place[1] == 0xB1:
        return 2
    return 3 if stop - place > 3 and place[0] == c'+' and place[1] == c'/' and place[2] == c'-' else 0


cdef inline int read_usual(const char* place, const char* stop, bint results, Numeral* main, Numeral* error) except -1:
    """Reads 1 or, among `results`, <1 or >1, each with or without ±2. Returns the main part, or PARTS if it fails."""
    cdef int part = VALUE
    cdef Py_ssize_t length
    if results and place[0] in b"<>":
        part = LOWER if place[0] == c'>' else UPPER
        place = past_spaces(place + 1, stop)
    length = read_plain(place, stop, main)
    place = past_spaces(place + length, stop)
    if length and results and plus_minus(place, stop):
        place = past_spaces(place + plus_minus(place, stop), stop)
        length = read_plain(place, stop, error)
        place = past_spaces(place + length, stop)
    return part if length and place == stop else PARTS


def read_column(Column column not None, bint results, parse, unreadable):
    """A column's values, errors, lower limits and upper limits: `Numerals` for each, or None if it has none.

    Unusual cells go to `parse`, which gives those four numerals as text, or None. Then `unreadable` is given the row.
    """
    cdef const char* text = column.text
    cdef list parts = [None] * PARTS
    cdef Store stores[PARTS]
    cdef Numeral main, error
    cdef Py_ssize_t row, size = column.size
    cdef Span span
    cdef int part
    for part in range(PARTS):
        stores[part].values = NULL
    for row in range(size):
        poll(row)
        span, part, error.form = column.spans[row], PARTS, ABSENT
        if span.start == span.stop:
            continue
        if span.stop - span.start <= LONGEST:
            part = read_usual(text + span.start, text + span.stop, results, &main, &error)
        if part < PARTS:
            # A sheet's stored number is certain, and says nothing of the mark in cells that were typed.
            if column.from_sheet and main.form >= POINT and not is_quoted(text, span):
                main.form = UNMARKED
            put(parts, stores, part, row, size, &main)
            if error.form != ABSENT:
                put(parts, stores, ERROR, row, size, &error)
            continue
        typed = parse(cell_text(text, span))
        if typed is None:
            unreadable(row)
            continue
        for part in range(PARTS):
            if typed[part]:
                main = read_any(typed[part])
                put(parts, stores, part, row, size, &main)
    return parts
