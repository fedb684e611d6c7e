"""The one model of outlines, boxes and hits, their geometry and their measurements."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
