"""Read and write users' files.

path → bytes (source) → sheets (formats) → votes (layouts) → classes (spellings)
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
