"""Find prompts that work, and show whether the gain is real.

Only the names in `__init__.pyi`, and `promptsearch.testing`, are public. Each is imported on first use, which
keeps start-up quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
