"""Turn ids into codes: by subtraction where they are dense integers, otherwise by hashing."""
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.hashing cimport fold, mix, prefetch

ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t


cdef enum:
    AHEAD = 24   # rows between asking for memory and using it
    BATCH = 256  # keys looked up together; under half of the smallest table


cdef struct Slot:  # two int64 columns of a NumPy array
    int64_t key
    int32_t code_after  # the code plus one, so that a zeroed slot is empty
    int32_t first_row


def subtract(const integer[::1] values, int64_t low, int32_t[::1] codes, uint8_t[::1] seen):
    """Set codes to values - low, and mark them in `seen`."""
    cdef Py_ssize_t i, stop, start = 0, n = values.shape[0], span = seen.shape[0]
    cdef uint32_t code, last = span - 1
    cdef uint8_t* marks = &seen[0]
    cdef const uint8_t* unseen = marks
    with nogil:
        while start < n:
            stop = min(n, start + 16 * BATCH)
            for i in range(start, stop):
                # The bound holds even if another thread writes to the caller's array.
                code = <uint32_t>values[i] - <uint32_t>low
                codes[i] = code if code < last else last
            if unseen:  # few workers or labels are soon all seen
                for i in range(start, stop):
                    marks[codes[i]] = 1
                unseen = <const uint8_t*>memchr(unseen, 0, marks + span - unseen)
            start = stop


def recode(int32_t[::1] codes, const int32_t[::1] mapping):
    """Replace each code by mapping[code], leaving -1 as it is."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            if codes[i] >= 0:
                codes[i] = mapping[codes[i]]


cdef inline Slot* find(Slot* slots, uint64_t mask, uint64_t at, int64_t key) noexcept nogil:
    while slots[at].code_after and slots[at].key != key:
        at = (at + 1) & mask
    return slots + at


def intern(
    const integer[::1] keys,
    Py_ssize_t first_row,
    int64_t[:, ::1] table,
    int32_t n_codes,
    int32_t[::1] codes,
):
    """Number the keys in order of appearance, until the table is half full.

    Return how many keys were done, and the new number of codes.
    """
    cdef Slot* slots = <Slot*>&table[0, 0]
    cdef Slot* slot
    cdef uint64_t mask = table.shape[0] - 1
    cdef Py_ssize_t i, j, size, n_missed, done = 0
    cdef uint64_t homes[BATCH]
    cdef int32_t missed[BATCH]
    with nogil:
        while done < keys.shape[0] and n_codes < table.shape[0] // 2:
            size, n_missed = min(keys.shape[0] - done, <Py_ssize_t>BATCH), 0
            for i in range(size):
                homes[i] = mix(keys[done + i]) & mask
                prefetch(slots + homes[i])
            # Most keys are in their home slot, and finding those takes no branch.
            for i in range(size):
                slot = slots + homes[i]
                codes[done + i], missed[n_missed] = slot.code_after - 1, i
                n_missed += (slot.key != keys[done + i]) | (slot.code_after == 0)
            for j in range(n_missed):
                i = missed[j]
                slot = find(slots, mask, homes[i], keys[done + i])
                if not slot.code_after:
                    n_codes += 1
                    slot[0] = Slot(keys[done + i], n_codes, first_row + done + i)
                codes[done + i] = slot.code_after - 1
            done += size
    return done, n_codes


def rehash(int64_t[:, ::1] old, int64_t[:, ::1] new):
    """Move a table's entries into a larger, zeroed one. The old one is spoilt."""
    cdef Slot* slots = <Slot*>&old[0, 0]
    cdef Py_ssize_t i, n = 0
    cdef uint64_t mask = new.shape[0] - 1
    with nogil:
        for i in range(old.shape[0]):
            slots[n] = slots[i]
            n += slots[i].code_after != 0
        for i in range(n):
            find(<Slot*>&new[0, 0], mask, mix(slots[i].key) & mask, slots[i].key)[0] = slots[i]


def first_rows(const int64_t[:, ::1] table, int32_t[::1] out):
    """Set out[code + 1] to the row where each code first appeared. out[0] is scratch."""
    cdef const Slot* slots = <const Slot*>&table[0, 0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(table.shape[0]):
            out[slots[i].code_after] = slots[i].first_row


cdef inline uint64_t load_word(const uint8_t* p) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, p, 8)
    return word


cdef inline uint64_t load_short(const uint8_t* p, Py_ssize_t n, const uint8_t* end) noexcept nogil:
    """Return n < 8 bytes as a little-endian number, reading nothing from `end` on."""
    cdef uint64_t word = 0
    if p + 8 <= end:
        return load_word(p) & ((1ULL << (8 * n)) - 1)
    memcpy(&word, p, n)
    return word


def hash_strings(
    const int64_t[::1] offsets, const uint8_t[::1] data, uint64_t seed, int64_t[::1] keys
):
    """Give each Arrow string a key. Return whether all are so short that keys cannot collide."""
    cdef const uint8_t* text
    cdef const uint8_t* start = start_of(data)
    cdef const uint8_t* end = start + data.shape[0]
    cdef Py_ssize_t i, at, n
    cdef uint64_t key, salt = mix(seed + 1), other_salt = mix(salt)
    cdef bint exact = True, damaged = False
    with nogil:
        for i in range(keys.shape[0]):
            if not 0 <= offsets[i] <= offsets[i + 1] <= data.shape[0]:
                damaged = True
                break
            text, n = start + offsets[i], offsets[i + 1] - offsets[i]
            if n < 8:
                key = load_short(text, n, end) | (<uint64_t>n << 56)
            else:
                exact = False
                key = other_salt * n
                for at in range(0, n - 16, 16):
                    key = fold(load_word(text + at) ^ salt, load_word(text + at + 8) ^ key)
                key = fold(load_word(text + max(0, n - 16)) ^ salt, load_word(text + n - 8) ^ key)
            keys[i] = key
    if damaged:
        raise ValueError("an Arrow string column has offsets outside its data")
    return exact


def strings_match(
    const int64_t[::1] offsets,
    const uint8_t[::1] data,
    const int32_t[::1] codes,
    const int64_t[::1] distinct_offsets,
    const uint8_t[::1] distinct_data,
):
    """Return whether every string equals the distinct string that its code names."""
    cdef Py_ssize_t i, start, length, n = codes.shape[0]
    cdef const uint8_t* text = start_of(data)
    cdef const uint8_t* distinct = start_of(distinct_data)
    cdef bint same = True
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&distinct_offsets[codes[i + 2 * AHEAD]])
                prefetch(distinct + distinct_offsets[codes[i + AHEAD]])
            start, length = distinct_offsets[codes[i]], offsets[i + 1] - offsets[i]
            if (
                distinct_offsets[codes[i] + 1] - start != length
                or memcmp(text + offsets[i], distinct + start, length)
            ):
                same = False
                break
    return same
