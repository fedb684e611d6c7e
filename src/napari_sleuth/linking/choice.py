"""The best set of links in which no outline is used twice."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

BATCH = 2000  # candidates for one call of the solver, whose time grows faster than they do
NONE = -1


def choose(sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the indices of the candidates that have the greatest total gain.

    Parameters
    ----------
    sources : (n,) array
        The outline that each candidate starts from.
    targets : (n, k) array
        The outlines of the next plane that it leads to, with `NONE` for fewer than k.
    gains : (n,) array
        What each gains over leaving its outlines unlinked.
    """
    useful = np.flatnonzero(gains > 0)
    if not len(useful):
        return useful
    gains, targets = gains[useful], targets[useful]
    ends = np.column_stack([sources[useful], targets + sources.max() + 1])
    used = np.column_stack([np.ones(len(useful), bool), targets != NONE])
    uses = sparse.csc_array((np.ones(used.sum()), (ends[used], np.nonzero(used)[0])))
    _, groups = connected_components(uses.T @ uses, directed=False)
    sizes = np.bincount(groups)
    chosen = sizes[groups] == 1
    batches = np.where(chosen, NONE, (np.cumsum(sizes * (sizes > 1)) // BATCH)[groups])
    for batch in np.unique(batches[~chosen]):
        rivals = np.flatnonzero(batches == batch)
        part = uses[:, rivals].tocsr()
        once = LinearConstraint(part[np.flatnonzero(np.diff(part.indptr))], ub=1)
        best = milp(-gains[rivals], integrality=1, bounds=Bounds(0, 1), constraints=once)
        chosen[rivals] = best.x > 0.5
    return useful[chosen]
