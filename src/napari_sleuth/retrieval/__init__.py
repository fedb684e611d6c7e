"""Search by example: features, their fusion, diffusion, and the index that holds them."""

from .building import build_index, index_objects, index_vectors
from .index import Explanation, Index, open_index
from .matrices import rerank
from .ranking.published import PublishedMethod

__all__ = [
    "Explanation",
    "Index",
    "PublishedMethod",
    "build_index",
    "index_objects",
    "index_vectors",
    "open_index",
    "rerank",
]
