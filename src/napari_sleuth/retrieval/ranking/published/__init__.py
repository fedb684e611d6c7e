"""Yang, Matei and Davis (2015), "Re-ranking by multi-feature fusion with diffusion".

Its steps are, in order, `graphs`, `query_weights`, `fusion` and `diffusion`.
"""

from .method import PublishedMethod

__all__ = ["PublishedMethod"]
