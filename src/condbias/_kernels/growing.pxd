# A least-squares fit to a changing subset of units, in blocks that share no coefficient.
# A stratified model has a block of one column for each stratum, and any other is a single block.

from libc.math cimport INFINITY
from libc.stdlib cimport qsort

from condbias._kernels.givens cimport add_row, remove_row
from condbias._kernels.job cimport Job, fill, spend
from condbias._kernels.qr cimport conditioning_of, solve_transposed, solve_upper
from condbias._kernels.sums cimport dot


cdef struct Entry:
    double key
    double tie
    Py_ssize_t unit


cdef struct Subset:
    Job* job
    Py_ssize_t count        # of units, which lie block by block
    Py_ssize_t blocks
    Py_ssize_t p            # columns in each block
    Py_ssize_t* first       # each block's first unit, and then `count`
    Py_ssize_t* block       # each unit's
    double* columns         # X and then y, each row divided by its error; a column has `count` entries
    double* barrier         # 0 for a unit in the subset, and infinite for one outside
    double* residual
    double* ceiling         # at least each unit's x'(X'X)^-1 x, which spares computing most of them
    double* factors         # each block's R, of X and y together
    double* coef
    double* work            # 2 * (p + 1) numbers
    Entry* entries


cdef inline int compare_entries(const void* first, const void* second) noexcept nogil:
    cdef const Entry* a = <const Entry*>first
    cdef const Entry* b = <const Entry*>second
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    if a.tie != b.tie:
        return -1 if a.tie < b.tie else 1
    return -1 if a.unit < b.unit else a.unit > b.unit


cdef inline void sort_entries(Entry* entries, Py_ssize_t count) noexcept nogil:
    qsort(entries, count, sizeof(Entry), compare_entries)


cdef inline double* factor_of(const Subset* subset, Py_ssize_t block) noexcept nogil:
    return subset.factors + block * (subset.p + 1) * (subset.p + 1)


cdef inline double* load_row(const Subset* subset, Py_ssize_t unit) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(subset.p + 1):
        subset.work[k] = subset.columns[k * subset.count + unit]
    return subset.work


cdef inline void admit(Subset* subset, Py_ssize_t unit) noexcept nogil:
    subset.barrier[unit] = 0.0
    add_row(factor_of(subset, subset.block[unit]), subset.p + 1, load_row(subset, unit))


cdef inline bint determined(const Subset* subset, Py_ssize_t block) noexcept nogil:
    return conditioning_of(factor_of(subset, block), subset.p + 1, subset.work).dependent < 0


cdef inline int refactor(Subset* subset, Py_ssize_t block) except -1 nogil:
    """Fit a block's part of the subset afresh."""
    cdef Py_ssize_t i, size = subset.p + 1
    fill(factor_of(subset, block), size * size, 0.0)
    for i in range(subset.first[block], subset.first[block + 1]):
        subset.ceiling[i] = INFINITY
        if subset.barrier[i] == 0.0:
            admit(subset, i)
            spend(subset.job, size * (size + 10.0))
    return 0


cdef inline int expel(Subset* subset, Py_ssize_t unit) except -1 nogil:
    """Returns whether the unit left. It stays if the rest would not determine the coefficients."""
    cdef Py_ssize_t i, block = subset.block[unit], size = subset.p + 1
    cdef double ratio = remove_row(factor_of(subset, block), size, load_row(subset, unit), subset.work + size)
    cdef double growth = 1.0 / ratio
    subset.barrier[unit] = INFINITY
    if ratio > 0.0:
        for i in range(subset.first[block], subset.first[block + 1]):
            subset.ceiling[i] *= growth
        return True
    refactor(subset, block)
    if determined(subset, block):
        return True
    admit(subset, unit)
    return False


cdef inline void solve_block(Subset* subset, Py_ssize_t block) noexcept nogil:
    """Find the block's coefficients, and the residual of each of its units."""
    cdef const double* r = factor_of(subset, block)
    cdef Py_ssize_t i, k, p = subset.p, first = subset.first[block], last = subset.first[block + 1]
    cdef double* coef = subset.coef + block * p
    cdef double* residual = subset.residual
    cdef const double* y = subset.columns + p * subset.count
    cdef const double* column
    cdef double factor
    for k in range(p):
        coef[k] = r[k * (p + 1) + p]
    solve_upper(r, p, p + 1, coef)
    column, factor = subset.columns, coef[0]
    for i in range(first, last):
        residual[i] = y[i] - factor * column[i]
    for k in range(1, p):
        column, factor = subset.columns + k * subset.count, coef[k]
        for i in range(first, last):
            residual[i] -= factor * column[i]


cdef inline double deletion_square(Subset* subset, Py_ssize_t unit) noexcept nogil:
    """The squared residual of a unit outside the subset, over its variance in units of sigma squared."""
    cdef double* row = load_row(subset, unit)
    solve_transposed(factor_of(subset, subset.block[unit]), subset.p, subset.p + 1, row)
    subset.ceiling[unit] = dot(row, row, subset.p)
    return subset.residual[unit] * subset.residual[unit] / (1.0 + subset.ceiling[unit])
