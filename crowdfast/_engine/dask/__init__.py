"""Fit on Dask. Models reach votes through `Backend`, so nothing here knows of any model.

Only workers, classes and sums ever come to the client. Every task is deterministic, so Dask can
remake whatever a lost machine held.
"""

from crowdfast._utils.errors import InputError

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError(
        f"running on a cluster needs Dask ({error}): install crowdfast's extra, as in "
        'pip install ".[dask]"'
    ) from None
