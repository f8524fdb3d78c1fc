from crowdfast._utils.arrays import Bytes, Codes, Offsets

def count_buckets(task: Codes, worker: Codes, label: Codes, shift: int, sizes: Offsets) -> int: ...
def deal(
    task: Codes,
    worker: Codes,
    label: Codes,
    n_classes: int,
    shift: int,
    cursors: Offsets,
    dealt: Offsets,
) -> None: ...
def sort_buckets(
    dealt: Offsets,
    bucket_starts: Offsets,
    first: int,
    last: int,
    shift: int,
    ends: Offsets,
    keys: Codes,
) -> None: ...
def group_matrix(label: Codes, first_key: Codes, ends: Offsets, keys: Codes) -> None: ...
def mark_repeats(
    offsets: Offsets,
    cells: Codes,
    cell_worker: Codes,
    drop_agreeing: bool,
    drop_differing: bool,
    latest: Codes,
    differs: Bytes,
) -> tuple[int, int, bool]: ...
def drop_marked(offsets: Offsets, cells: Codes) -> None: ...
