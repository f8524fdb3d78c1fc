from crowdfast._utils.arrays import Bytes, Codes, Floats, Offsets

def count_buckets(task: Codes, worker: Codes, value: Floats, shift: int, sizes: Offsets) -> int: ...
def deal(
    task: Codes,
    worker: Codes,
    value: Floats,
    shift: int,
    cursors: Offsets,
    tasks: Codes,
    workers: Codes,
    values: Floats,
) -> None: ...
def sort_buckets(
    starts: Offsets,
    first: int,
    last: int,
    shift: int,
    tasks: Codes,
    workers: Codes,
    values: Floats,
    ends: Offsets,
) -> None: ...
def tasks_with_repeats(
    offsets: Offsets, workers: Codes, latest: Codes, repeated: Bytes
) -> bool: ...
