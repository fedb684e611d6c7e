"""A collection in the short form that can be sorted anew after every label."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from ...progress import Progress, silent, track
from ..ranking.inverted_file import EXACT_UP_TO, InvertedFile
from ..vectors import blocks, spread_sample, top, unit

DIMENSIONS, SAMPLE = 32, 1500
WHITENING = 0.2
CANDIDATES, LINKS = 32, 12
STEPS = 8
STAGE = "Preparing to sort"


@dataclass(frozen=True)
class Embedding:
    """Each feature's main axes, side by side, and each item's likely neighbours.

    Attributes
    ----------
    points
        (items, dimensions), whose mean square length is 1 within each feature.
    starts
        Where each feature's dimensions start, and the last one's end.
    spreads
        The standard deviation of each feature's similarities.
    neighbours, similarities
        (items, candidates) item numbers, and (features, items, candidates) standard scores.
    """

    points: np.ndarray
    starts: np.ndarray
    spreads: np.ndarray
    neighbours: np.ndarray
    similarities: np.ndarray

    @classmethod
    def of(cls, tables: Mapping[str, Any], progress: Progress = silent) -> Self:
        """Return the embedding of each feature's (items, dimensions) vectors, dense or sparse."""
        parts = [_main_axes(table) for table in track(tables.values(), STAGE, progress)]
        cohort = spread_sample(len(parts[0]), 512)
        spreads = np.array([(part[cohort] @ part[cohort].T).std() + 1e-3 for part in parts])
        mixed = unit(np.hstack([part / s**0.5 for part, s in zip(parts, spreads, strict=True)]))
        neighbours = _neighbours(mixed, progress)
        similarities = np.stack([_standard_scores(part, neighbours, cohort) for part in parts])
        starts = np.cumsum([0, *(part.shape[1] for part in parts)])
        return cls(np.hstack(parts), starts, spreads, neighbours, similarities)

    def gains(self, weights: np.ndarray) -> np.ndarray:
        """Return what to multiply each dimension by, for the features to count by `weights`."""
        shares = weights / self.spreads
        return np.repeat(np.sqrt(shares / shares.sum()), np.diff(self.starts)).astype(np.float32)

    def graph(self, weights: np.ndarray) -> sparse.csr_array:
        """Return the symmetrically normalised links of each item to its nearest few."""
        fused = np.tensordot(weights.astype(np.float32), self.similarities, 1)
        best = np.argsort(-fused)[:, :LINKS]
        near = np.take_along_axis(fused, best, 1)
        links = np.exp(-2 * (near[:, :1] - near) / (near[:, :1] - near[:, -1:] + 1e-6))
        ends, size = np.take_along_axis(self.neighbours, best, 1), len(fused)
        roots = np.sqrt(links.sum(1) + np.bincount(ends.ravel(), links.ravel(), size) + 1e-9)
        links = (links / roots[:, None] / roots[ends]).astype(np.float32)
        starts = np.arange(size + 1) * best.shape[1]
        graph = sparse.csr_array((links.ravel(), ends.ravel(), starts), (size, size))
        return (graph + graph.T).tocsr()

    @cached_property
    def scatter(self) -> np.ndarray:
        """The sum over items of the outer products of their points."""
        return self.points.T @ self.points


def diffuse(graph: sparse.csr_array, seeds: np.ndarray, onward: float) -> np.ndarray:
    """Return seeds spread over a graph, as in Zhou and others (2004)."""
    scores, kept = seeds, np.float32(1 - onward) * seeds
    for _ in range(STEPS):
        scores = graph @ scores
        scores *= onward
        scores += kept
    return scores


def _main_axes(table: Any) -> np.ndarray:
    """Return coordinates along a table's principal axes, of which the lesser are brought up."""
    sample = table[spread_sample(table.shape[0], SAMPLE)]
    sample = sample.toarray() if sparse.issparse(sample) else np.array(sample)
    sample -= (mean := sample.mean(0))
    is_wide = sample.shape[1] > len(sample)
    products = sample @ sample.T if is_wide else sample.T @ sample
    last = len(products) - 1
    variances, axes = linalg.eigh(products, subset_by_index=(max(last - DIMENSIONS + 1, 0), last))
    variances = variances.clip(1e-3 * variances[-1] + 1e-9)
    axes = (sample.T @ axes / variances**0.5 if is_wide else axes) * variances**-WHITENING
    points = table @ axes - mean @ axes
    return (points / (np.sqrt(np.square(points).sum(1).mean()) + 1e-9)).astype(np.float32)


def _neighbours(points: np.ndarray, progress: Progress) -> np.ndarray:
    """Return (items, candidates) nearest others."""
    size, lists, found = len(points), None, []
    if size > EXACT_UP_TO:
        lists = InvertedFile.learn(points).updated(points, np.full(size, -1), progress)
    for items in track(blocks(np.arange(size)), "Linking neighbours", progress):
        if lists is None:
            nearest = top(points[items] @ points.T, CANDIDATES + 1)
        else:
            nearest = lists.shortlist(points[items], CANDIDATES + 1)
            nearest = np.where(nearest < 0, nearest[:, 1:2], nearest)
        others_first = np.argsort(nearest == items[:, None], kind="stable")[:, :-1]
        found.append(np.take_along_axis(nearest, others_first, 1))
    return np.concatenate(found).astype(np.int32)


def _standard_scores(part: np.ndarray, neighbours: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    mean, covariance = part[cohort].mean(0), np.atleast_2d(np.cov(part[cohort].T, bias=True))
    spread = np.sqrt(np.sum(part @ covariance.astype(np.float32) * part, 1).clip(0)) + 1e-3
    cosines = [part[neighbours[b]] @ part[b, :, None] for b in blocks(np.arange(len(part)))]
    return (np.concatenate(cosines)[..., 0] - (part @ mean)[:, None]) / spread[:, None]
