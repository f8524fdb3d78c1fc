"""Settings that hold for the whole process."""

from dataclasses import dataclass

from crowdfast._utils.errors import InputError


@dataclass
class _Config:
    progress: bool = True


config = _Config()


def set_config(*, progress: bool = True) -> None:
    """Change how crowdfast behaves in this process.

    Parameters
    ----------
    progress : bool, default=True
        Whether work that takes over three seconds shows its progress on standard error.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.set_config(progress=False)
    >>> cf.set_config(progress=True)
    """
    if not isinstance(progress, bool):
        raise InputError(f"progress must be True or False, not {progress!r:.80}")
    config.progress = progress
