"""Numbers labels in order of first appearance, and flags chosen units."""

cimport numpy as cnp

cnp.import_array()


cdef cnp.ndarray new_positions(cnp.npy_intp count):
    return cnp.PyArray_ZEROS(1, &count, cnp.NPY_INTP, False)


cdef Py_ssize_t* start_of(cnp.ndarray positions) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(positions)


cdef Py_ssize_t number_small(cnp.ndarray labels, Py_ssize_t* code, Py_ssize_t* first) except -2:
    """By a table. Returns how many are distinct, or -1 unless they are whole numbers that lie close together."""
    cdef Py_ssize_t i, distinct = 0, count = cnp.PyArray_SIZE(labels)
    if not (count and cnp.PyArray_ISINTEGER(labels)):
        return -1
    whole = cnp.PyArray_FROMANY(labels, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST)
    cdef const cnp.int64_t* label = <const cnp.int64_t*>cnp.PyArray_DATA(whole)
    cdef cnp.int64_t low = label[0], high = label[0]
    for i in range(count):
        low, high = min(low, label[i]), max(high, label[i])
    if <cnp.uint64_t>high - <cnp.uint64_t>low >= 4 * <cnp.uint64_t>count:
        return -1
    table = new_positions(high - low + 1)
    cdef Py_ssize_t* seen = start_of(table)
    for i in range(count):
        if seen[label[i] - low] == 0:
            first[distinct] = i
            distinct += 1
            seen[label[i] - low] = distinct
        code[i] = seen[label[i] - low] - 1
    return distinct


cdef Py_ssize_t number_any(list labels, Py_ssize_t* code, Py_ssize_t* first) except -1:
    cdef dict seen = {}
    cdef Py_ssize_t i, distinct = 0
    for i, label in enumerate(labels):
        code[i] = seen.setdefault(label, distinct)
        if code[i] == distinct:
            first[distinct] = i
            distinct += 1
    return distinct


def number_labels(cnp.ndarray labels):
    """Each label's number, and the position at which each number first appears."""
    codes, firsts = new_positions(len(labels)), new_positions(len(labels))
    cdef Py_ssize_t distinct = number_small(labels, start_of(codes), start_of(firsts))
    if distinct < 0:
        distinct = number_any(labels.tolist(), start_of(codes), start_of(firsts))
    return codes, firsts[:distinct]


def flag_positions(positions, Py_ssize_t count):
    """The commonest selection as a row of flags: a plain position or list of them, all in range. Else None."""
    cdef cnp.npy_intp[2] shape = [1, count]
    if type(positions) is int:
        positions = [positions]
    if type(positions) is not list:
        return None
    cdef cnp.ndarray flags = cnp.PyArray_ZEROS(2, shape, cnp.NPY_BOOL, False)
    for position in positions:
        if type(position) is not int or not 0 <= position < count:
            return None
        (<unsigned char*>cnp.PyArray_DATA(flags))[<Py_ssize_t>position] = True
    return flags
