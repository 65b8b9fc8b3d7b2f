"""A column of cells that stay in the file's UTF-8 text until they are wanted as strings."""

from unicodedata import normalize

cimport cython
cimport numpy as cnp
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libc.string cimport memchr, memcmp, memcpy, memset

cnp.import_array()

cdef enum:
    REMEMBERED = 4096
    MOST_WORDS = 32
    MOST_PROBES = 100


cdef str cell_text(const char* text, Span span):
    cdef Py_ssize_t length = span.stop - span.start
    cdef str cell = PyUnicode_DecodeUTF8(text + span.start, length, NULL)
    if is_quoted(text, span):
        if memchr(text + span.start, c'"', length):
            cell = cell.replace('""', '"')
        if memchr(text + span.start, c'\r', length):
            cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return cell


cdef str tidy_text(const char* text, Span span, bint is_ascii):
    cdef str cell = cell_text(text, span)
    if span.start < span.stop and not (is_visible(text[span.start]) and is_visible(text[span.stop - 1])):
        cell = cell.strip()
    return cell if is_ascii else normalize("NFC", cell)


cdef inline bint are_alike(const char* text, Span one, Span other) noexcept:
    return (
        one.stop - one.start == other.stop - other.start
        and is_quoted(text, one) == is_quoted(text, other)
        and memcmp(text + one.start, text + other.start, one.stop - one.start) == 0
    )


cdef inline unsigned char folded(char byte) noexcept:
    """Lower case for a letter, and no letter for anything else."""
    return <unsigned char>byte | 32


cdef bint starts_with(const char* start, const char* stop, bytes word) noexcept:
    cdef const char* letters = word
    cdef Py_ssize_t place, length = len(word)
    if stop - start < length:
        return False
    for place in range(length):
        if folded(start[place]) != folded(letters[place]):
            return False
    return True


cdef bint needs_only_folding(const char* text, Py_ssize_t size) noexcept:
    cdef Py_ssize_t place
    for place in range(size):
        if not (is_visible(text[place]) or (text[place] == c' ' and text[place + 1] != c' ')):
            return False
    return size > 0 and text[size - 1] != c'.'


cdef uint64_t digest_of_spelling(str cell, spelling) except? 0:
    cdef Py_ssize_t place, size
    cdef const char* text = PyUnicode_AsUTF8AndSize(cell, &size)
    cdef uint64_t digest = 0
    if not needs_only_folding(text, size):
        cell = spelling(cell)
        text = PyUnicode_AsUTF8AndSize(cell, &size)
    for place in range(size):
        digest = (digest + folded(text[place])) * 0x9E3779B97F4A7C15ULL
        digest ^= digest >> 32
    return digest


def line_labels(cnp.ndarray lines not None):
    """'line 7' and so on, without the cost of formatting each."""
    cdef cnp.ndarray numbers = cnp.PyArray_FROM_OTF(lines, cnp.NPY_INT64, cnp.NPY_ARRAY_CARRAY_RO)
    cdef char label[32]
    cdef char* end = label + sizeof(label)
    cdef char* start
    cdef uint64_t rest
    cdef Py_ssize_t row
    cdef list labels = []
    for row in range(cnp.PyArray_SIZE(numbers)):
        poll(row)
        start, rest = end, (<const uint64_t*>cnp.PyArray_DATA(numbers))[row]
        while rest or start == end:
            start -= 1
            start[0], rest = <char>(c'0' + rest % 10), rest // 10
        memcpy(start - 5, b"line ", 5)
        labels.append(PyUnicode_DecodeUTF8(start - 5, end - start + 5, NULL))
    return labels


cdef Column column_of(bytes text, cnp.ndarray storage, Py_ssize_t size, bint from_sheet):
    """The first `size` items of `storage`, a contiguous array of 8-byte integers, are the spans."""
    cdef Column column = Column.__new__(Column)
    column.text, column.storage, column.size, column.from_sheet = text, storage, size, from_sheet
    column.spans = <const Span*>cnp.PyArray_DATA(storage)
    return column


@cython.final
cdef class Column:
    def cell(self, Py_ssize_t row):
        """A cell as it was typed."""
        if not 0 <= row < self.size:
            raise IndexError(row)
        return cell_text(self.text, self.spans[row])

    def where(self, mask):
        storage = self.storage[:self.size][mask]
        return column_of(self.text, storage, len(storage), self.from_sheet)

    def texts(self):
        """The cells without padding, and with accents in one Unicode form. Calls share the list."""
        if self._texts is not None:
            return self._texts
        cdef const char* text = self.text
        cdef list texts = []
        cdef Py_ssize_t row, place
        cdef Span span
        cdef uint32_t digest, bits
        # The last row with each digest. Cells that repeat, as groups do, share a string.
        cdef int32_t latest[REMEMBERED]
        cdef int32_t* earlier
        memset(latest, -1, sizeof(latest))
        for row in range(self.size):
            poll(row)
            span, digest, bits = self.spans[row], 0, 0
            for place in range(span.start, span.stop):
                digest = digest * 31u + <unsigned char>text[place]
                bits |= <unsigned char>text[place]
            earlier = &latest[digest % REMEMBERED]
            if earlier[0] >= 0 and are_alike(text, span, self.spans[earlier[0]]):
                texts.append(texts[earlier[0]])
            else:
                texts.append(tidy_text(text, span, bits < 128))
            earlier[0] = <int32_t>row
        self._texts = texts
        return texts

    def may_hold_slips(self, spelling):
        """False only if no text is empty, and no two that differ have the same `spelling(text)`.

        That must be the lower case of any printable ASCII text with single spaces and no final point.
        """
        cdef list texts = self.texts()
        cdef cnp.npy_intp slots = 2 * self.size + 1
        # Open addressing: an entry is the top of a spelling's digest, over a row of it, counted from 1.
        cdef cnp.ndarray storage = cnp.PyArray_ZEROS(1, &slots, cnp.NPY_UINT64, 0)
        cdef uint64_t* table = <uint64_t*>cnp.PyArray_DATA(storage)
        cdef uintptr_t address, met[REMEMBERED]
        cdef uint64_t digest
        cdef Py_ssize_t row, slot, probes
        memset(met, 0, sizeof(met))
        for row in range(self.size):
            poll(row)
            cell = texts[row]
            address = <uintptr_t><void*>cell
            if met[address // 16 % REMEMBERED] == address:
                continue
            met[address // 16 % REMEMBERED] = address
            digest, probes = digest_of_spelling(cell, spelling), 0
            slot = <Py_ssize_t>(<uint32_t>digest * <uint64_t>slots >> 32)
            while table[slot] and table[slot] >> 32 != digest >> 32 and probes < MOST_PROBES:
                slot, probes = slot + 1 if slot + 1 < slots else 0, probes + 1
            if not cell or (table[slot] and cell != texts[<uint32_t>table[slot] - 1]):
                return True
            table[slot] = digest >> 32 << 32 | <uint64_t>(row + 1)
        return False

    def mentions(self, tuple words):
        """Whether any cell holds one of a few words, in any case. Each is three ASCII letters or more."""
        if len(words) > MOST_WORDS or min(map(len, words)) < 3:
            raise ValueError("There are too many words, or one is too short.")
        # For each of the first three places, a bit for every word that has a given letter there.
        cdef uint32_t having[3][256]
        cdef const char* text = self.text
        cdef const char* letters
        cdef Py_ssize_t row, place, number
        cdef uint32_t likely
        cdef bytes word
        cdef Span span
        memset(having, 0, sizeof(having))
        for number in range(len(words)):
            word = words[number]
            letters = word
            for place in range(3):
                having[place][folded(letters[place])] |= 1u << number
        for row in range(self.size):
            poll(row)
            span = self.spans[row]
            for place in range(span.start, span.stop - 2):
                letters = text + place
                likely = having[0][folded(letters[0])] & having[1][folded(letters[1])] & having[2][folded(letters[2])]
                number = 0
                while likely:
                    if likely & 1 and starts_with(letters, text + span.stop, <bytes>words[number]):
                        return True
                    likely, number = likely >> 1, number + 1
        return False
