"""Between lists of options and the votes that stand for them: a marker, and then the ticks."""
import gc

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t


def flatten(list cells, tuple kinds, int64_t[::1] starts, uint8_t[::1] listed):
    """Return a code for each option in the cells, end to end, and the options that they stand for.

    Cell i has the codes starts[i] to starts[i + 1]. One that is none of the `kinds` is not
    `listed`, and has itself as its one option.
    """
    cdef dict known = {}
    cdef Py_ssize_t i, n = 0
    cdef int32_t[::1] codes = np.empty(4 * len(cells), np.int32)
    starts[0] = 0
    for i in range(len(cells)):
        cell = cells[i]
        listed[i] = type(cell) is list or isinstance(cell, kinds)
        if type(cell) is not list:
            cell = list(cell) if listed[i] else [cell]
        for option in <list>cell:
            code = known.get(option)
            if code is None:
                code = known[option] = len(known)
            if n == codes.shape[0]:
                codes = np.resize(codes, 2 * n)
            codes[n] = code
            n += 1
        starts[i + 1] = n
    return np.asarray(codes)[:n], list(known)


def spell_out(
    const int32_t[::1] rows,
    const int32_t[::1] worker,
    const int64_t[::1] starts,
    const int32_t[::1] options,
    int32_t[::1] latest,
    int64_t[::1] answers,
    int32_t[::1] keys,
):
    """Write the votes of these rows, as worker × labels + label, and where each row's start.

    `latest` (all -1) is scratch with a place a label, of which the marker is the last. An option of
    -1, or one that a row ticks again, is left out. `keys` needs one spare place at its end.
    """
    cdef Py_ssize_t i, tick, n = 0, marker = latest.shape[0] - 1
    cdef int32_t row, option, first
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            answers[i], first, latest[marker] = n, worker[row] * (marker + 1), i
            keys[n] = first + marker
            n += 1
            for tick in range(starts[row], starts[row + 1]):
                option = options[tick] if options[tick] >= 0 else marker
                keys[n] = first + option
                n += latest[option] != i
                latest[option] = i
        answers[rows.shape[0]] = n


def as_lists(list options, const int32_t[::1] codes, const int64_t[::1] ends, object[::1] out):
    """Make each cell of `out` the list of the options whose codes end at its place in `ends`."""
    cdef Py_ssize_t i, tick, start = 0
    # Lists of plain values make no cycles, and the collector would walk every list in the process.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for i in range(ends.shape[0]):
            out[i], start = [options[codes[tick]] for tick in range(start, ends[i])], ends[i]
    finally:
        if collecting:
            gc.enable()
