"""Give each distinct integer or string a code from 0 up, in linear time."""

import numpy as np
import pyarrow as pa

from crowdfast._kernels import _encode
from crowdfast._utils import threads
from crowdfast._utils.arrays import Bytes, Codes, Integers, Offsets
from crowdfast._utils.threads import cut

PIECE = 1 << 17  # strings hashed at a time, so that their keys stay in cache


def number_integers(keys: Integers) -> tuple[Codes, Integers]:
    """Return a code for each of the contiguous `keys`, and the distinct keys, sorted."""
    codes = np.empty(len(keys), np.int32)
    if not len(keys):
        return codes, keys
    low, high = map(int, threads.map(lambda end: end(), [keys.min, keys.max], len(keys) // 4))
    span = high - low + 1

    # A table with a place for every value is fastest, while it stays near the keys' own size.
    if span > min(max(2 * len(keys) + 4096, min(16 * len(keys), 2**22)), 2**31 - 1):
        return codes, _number_by_hashing(keys, codes)

    def subtract(at: slice) -> Bytes:
        seen = np.zeros(span, np.uint8)
        _encode.subtract(keys[at], low, codes[at], seen)
        return seen

    seen, *others = threads.over(subtract, len(keys))
    for other in others:
        seen |= other
    used = np.flatnonzero(seen.view(np.bool_))
    if len(used) < span:
        renumber(codes, used, span)
    used += low
    return codes, used.astype(keys.dtype, copy=False)


def _number_by_hashing(keys: Integers, codes: Codes) -> Integers:
    def intern(at: slice) -> Integers:
        interner = _Interner()
        interner.add(keys[at], 0, codes[at])
        return keys[at][interner.first_rows()]

    # Each thread numbers its own part. That pays if the parts leave few keys to be merged.
    work = 3 * len(keys)
    few = threads.count(work) > 1 and len(intern(slice(PIECE // 4))) < 0.95 * PIECE // 4
    parts = cut(len(keys), threads.count(work) if few else 1)
    found = threads.map(intern, parts, work)
    distinct, places = _sorted_numbers(np.concatenate(found))
    mappings = np.split(places, np.cumsum([*map(len, found)]))
    threads.map(lambda i: recode(codes[parts[i]], mappings[i]), range(len(parts)), work)
    return distinct


def _sorted_numbers(keys: Integers) -> tuple[Integers, Codes]:
    """Return the distinct keys in order, and each key's place among them."""
    bits, low = len(keys).bit_length(), int(keys.min())
    if len(keys) < PIECE or keys.dtype != np.int64 or (int(keys.max()) - low) >> (63 - bits):
        distinct, inverse = np.unique(keys, return_inverse=True)
        return distinct, inverse.astype(np.int32)
    # NumPy sorts values far faster than it sorts indices, so each key carries its own.
    packed = (keys - low) << bits | np.arange(len(keys))
    packed.sort()
    rows = packed & (1 << bits) - 1
    packed >>= bits
    first, places = np.append(True, packed[1:] != packed[:-1]), np.empty(len(keys), np.int32)
    places[rows] = first.cumsum(dtype=np.int32) - 1
    return packed[first] + low, places


def renumber(codes: Codes, order: Integers, n_codes: int) -> Codes:
    """Change the code order[i] to i, in place."""
    mapping = np.empty(n_codes, np.int32)
    mapping[order] = np.arange(len(order), dtype=np.int32)
    return recode(codes, mapping)


def recode(codes: Codes, mapping: Codes) -> Codes:
    """Change each code but -1 to mapping[code], in place."""
    threads.over(lambda at: _encode.recode(codes[at], mapping), len(codes))
    return codes


def number_strings(strings: pa.ChunkedArray) -> tuple[Codes, pa.Array]:
    """Return a code for each string, and the distinct strings in order of appearance.

    A null counts as the empty string.
    """
    if strings.num_chunks > 8 + len(strings) // 4096:  # each piece has a fixed cost
        strings = pa.chunked_array([strings.cast(pa.large_string()).combine_chunks()])
    cuts = [
        chunk[at : at + PIECE] for chunk in strings.chunks for at in range(0, len(chunk), PIECE)
    ]
    pieces = threads.map(_plain, cuts, 0 if strings.type == pa.large_string() else len(strings))
    starts = np.cumsum([0, *map(len, pieces)])
    codes = np.empty(len(strings), np.int32)
    keys = np.empty(min(PIECE, len(strings)), np.int64)

    def number(seed: int) -> pa.Array | None:
        """Number the strings' hashes, and return None if two different strings share one."""
        interner, exact = _Interner(), True
        for piece, start in zip(pieces, starts, strict=False):
            exact &= _encode.hash_strings(*_buffers(piece), seed, keys[: len(piece)])
            interner.add(keys[: len(piece)], start, codes[start : start + len(piece)])
        rows = interner.first_rows()
        firsts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        distinct = pa.concat_arrays(
            [piece.take(firsts[i] - starts[i]) for i, piece in enumerate(pieces)]
        )

        def matches(i: int) -> bool:
            own = codes[starts[i] : starts[i + 1]]
            return _encode.strings_match(*_buffers(pieces[i]), own, *_buffers(distinct))

        sound = exact or all(threads.map(matches, range(len(pieces)), 4 * len(strings)))
        return distinct if sound else None

    seed = 0
    while (distinct := number(seed)) is None:
        seed += 1
    return codes, distinct


def _plain(strings: pa.Array) -> pa.Array:
    if strings.type != pa.large_string():
        strings = strings.cast(pa.large_string())
    return strings.fill_null("") if strings.null_count else strings


def _buffers(strings: pa.Array) -> tuple[Offsets, Bytes]:
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return ends if ends.flags.aligned else ends.copy(), np.frombuffer(data or b"", np.uint8)


class _Interner:
    """A growing hash table from keys to codes, in order of appearance."""

    def __init__(self) -> None:
        self._table = np.zeros((1024, 2), np.int64)
        self._n_codes = 0

    def add(self, keys: Integers, first_row: int, codes: Codes) -> None:
        done = 0
        while True:
            count, self._n_codes = _encode.intern(
                keys[done:], first_row + done, self._table, self._n_codes, codes[done:]
            )
            done += count
            if done == len(keys):
                return
            old = self._table
            self._table = np.zeros((len(old) * (8 if len(old) < 2**19 else 2), 2), np.int64)
            _encode.rehash(old, self._table)

    def first_rows(self) -> Codes:
        rows = np.empty(self._n_codes + 1, np.int32)
        _encode.first_rows(self._table, rows)
        return rows[1:]
