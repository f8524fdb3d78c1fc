"""Hashes that saved models hold, and which therefore never change."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef inline uint64_t stirred(uint64_t x) noexcept nogil:
    """The finaliser of SplitMix64."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


def hash_texts(const int64_t[::1] ends, const uint8_t[::1] data, uint64_t[::1] out):
    """Set out[i] to the FNV-1a hash of data[ends[i]:ends[i + 1]], stirred."""
    cdef Py_ssize_t i, at
    cdef uint64_t state
    if ends.shape[0] != out.shape[0] + 1 or ends[out.shape[0]] > data.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(out.shape[0]):
            state = 0xCBF29CE484222325ULL
            for at in range(ends[i], ends[i + 1]):
                state = (state ^ data[at]) * 0x100000001B3ULL
            out[i] = stirred(state)


def add_votes(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const uint64_t[::1] by_cell,
    uint64_t[::1] hashes,
):
    """Mix each task's votes into its hash, in a way that ignores their order."""
    cdef Py_ssize_t i, vote
    cdef uint64_t total
    if offsets.shape[0] != hashes.shape[0] + 1:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(hashes.shape[0]):
            total = hashes[i]
            for vote in range(offsets[i], offsets[i + 1]):
                total += stirred(by_cell[cells[vote]])
            hashes[i] = stirred(total)
