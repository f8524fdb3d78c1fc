"""Work out who won each comparison, count the outcomes, and find which items are linked."""
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t


def decide(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const int32_t[::1] label,
    const int32_t[::1] named,
    const int8_t[::1] meant,
    int8_t[::1] out,
):
    """Write 1 where the label names the left item, -1 the right, and otherwise what it means.

    The label with code c is the item named[c + 1], and failing that means meant[c + 1].
    """
    cdef Py_ssize_t i
    cdef int32_t item
    cdef int lead
    with nogil:
        for i in range(left.shape[0]):
            item = named[label[i] + 1]
            lead = (item == left[i]) - (item == right[i])
            out[i] = lead + (lead == 0) * meant[label[i] + 1]


def count_outcomes(const int32_t[::1] keys, const int8_t[::1] outcome, int64_t[:, ::1] out):
    """Count each key's rows that right won, that were ties, and that left won."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            out[keys[i], outcome[i] + 1] += 1


def count_pairs(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const int8_t[::1] outcome,
    int32_t[:, :, ::1] out,
):
    """Add to out[left, right] one comparison, and its outcome."""
    cdef Py_ssize_t i
    cdef int32_t* pair
    with nogil:
        for i in range(left.shape[0]):
            pair = &out[left[i], right[i], 0]
            pair[0] += 1
            pair[1] += outcome[i]


def spread(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const int8_t[::1] outcome,
    uint8_t[::1] marks,
):
    """Pass mark 1 from winners to losers and mark 2 back, and both ways in a tie, in one sweep."""
    cdef Py_ssize_t i
    cdef uint8_t a, b
    cdef uint8_t[3] rightwards = [2, 3, 1]
    with nogil:
        for i in range(left.shape[0]):
            a, b = marks[left[i]], marks[right[i]]
            if a != b:
                marks[left[i]] = a | b & rightwards[1 - outcome[i]]
                marks[right[i]] = b | a & rightwards[1 + outcome[i]]


cdef inline int32_t root_of(int32_t* parent, int32_t item) noexcept nogil:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


def link(const int32_t[::1] left, const int32_t[::1] right, int32_t[::1] parent):
    """Turn `parent` from each item's own number to the lowest that a chain of rows links it to."""
    cdef Py_ssize_t i, n_groups = parent.shape[0]
    cdef int32_t a, b
    with nogil:
        for i in range(left.shape[0]):
            a, b = root_of(&parent[0], left[i]), root_of(&parent[0], right[i])
            if a != b:
                parent[max(a, b)] = min(a, b)
                n_groups -= 1
                if n_groups == 1:
                    break
        for i in range(parent.shape[0]):
            parent[i] = parent[parent[i]]
