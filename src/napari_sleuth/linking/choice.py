"""The best set of links in which no outline is used twice."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

WINDOW = 2000  # candidates for one call of the solver, whose time grows faster than they do
NONE = -1


def choose(sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the indices of the candidates that have the greatest total gain.

    It is exact unless over a thousand of them are rivals, directly or through others.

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
    rivalry = (uses.T @ uses).tocsr()
    chosen = np.diff(rivalry.indptr) == 1
    # This order keeps rivals close, so a window that slides along it sees them together.
    order = reverse_cuthill_mckee(rivalry, symmetric_mode=True)
    order, taken = order[~chosen[order]], np.zeros(uses.shape[0], bool)
    groups = connected_components(rivalry, directed=False)[1]
    while len(order):
        window = order[:WINDOW]
        part = uses[:, window].tocsr()
        rows = np.flatnonzero(np.diff(part.indptr))
        once = LinearConstraint(part[rows], ub=~taken[rows])
        # A group of rivals that goes on beyond the window is looked at again.
        unfinished = np.isin(groups[window], groups[order[WINDOW : WINDOW + 1]]).sum().item()
        settled = len(window) - min(unfinished, WINDOW // 2)
        winners = window[:settled][_best(gains[window], once, settled)]
        chosen[winners] = taken[ends[winners][used[winners]]] = True
        order = order[settled:]
    return useful[chosen]


def _best(gains: np.ndarray, once: LinearConstraint, first: int) -> np.ndarray:
    """Return which of the first few to take. Allowing fractions is quicker, and seldom uses any."""
    problem = {"bounds": Bounds(0, 1), "constraints": once, "options": {"presolve": False}}
    shares = milp(-gains, **problem).x[:first]
    if not np.allclose(shares, shares.round()):
        shares = milp(-gains, integrality=1, **problem).x[:first]
    return shares > 0.5
