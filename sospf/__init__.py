"""Exact sum-of-squares proofs, and a compiler from polynomial systems to SDP relaxations.

`__init__.pyi` lists the public API. Each name is imported on first use, so that checking a certificate loads no
numerical library.
"""

import sys
from importlib import import_module

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "IPython" in sys.modules:
    import_module("sospf.export.notebook").register_formatters()
