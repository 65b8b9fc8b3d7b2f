"""Interpolates `half_line` at import, which takes some tens of microseconds."""

from condbias._kernels.chebyshev cimport Nodes, divide_differences, place_nodes


cdef void build_series(Series* series, const Nodes* nodes) noexcept nogil:
    cdef double* coefficients = series.coefficients
    cdef int i, k
    for k in range(<int>TERMS):
        coefficients[k] = half_line(series.centre + nodes.at[k]).mean
    divide_differences(nodes, coefficients, 1, 1)
    # Multiplies out Newton's form.
    for k in range(<int>TERMS - 2, -1, -1):
        for i in range(k, <int>TERMS - 1):
            coefficients[i] -= nodes.at[k] * coefficients[i + 1]


cdef void build_table() noexcept nogil:
    cdef Nodes nodes
    cdef int index
    place_nodes(&nodes, TERMS, -SERIES_REACH, SERIES_REACH)
    for index in range(<int>SERIES_COUNT):
        HAZARD_SERIES[index].centre = index / 8.0 - EDGE
        build_series(&HAZARD_SERIES[index], &nodes)


build_table()
