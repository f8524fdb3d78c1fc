"""True labels with honest probabilities, from noisy votes."""

import os
import sys
from importlib.machinery import PathFinder

import lazy_loader

# Python started in a clone finds this source folder first, but only the installed copy has compiled
# kernels. So every module comes from that copy. An editable install has none, and needs none.
_root = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
if os.path.exists(os.path.join(_root, "crowdfast", "_kernels", "meson.build")):
    _installed = PathFinder.find_spec(
        __name__, [entry for entry in sys.path if os.path.realpath(entry) != _root]
    )
    if _installed and _installed.origin:
        __file__, __path__ = _installed.origin, [os.path.dirname(_installed.origin)]

# The names in __init__.pyi load on first use, so that importing the package costs almost nothing.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _public(name)
