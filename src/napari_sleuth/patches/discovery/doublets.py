"""Pairs of detectors that fire together in a steady relative position."""

from itertools import product

import numpy as np
import pandas as pd

from ..boxes import BOX, centres, iou, sizes

_HITS_AN_IMAGE, _HITS_A_DETECTOR = 80, 4
_FARTHEST, _SAME_PLACE = 4, 0.3
_PAIR, _RELATION = ["first", "second"], ["down", "right", "octaves"]


def find_doublets(hits: pd.DataFrame, fewest: int = 3) -> pd.DataFrame:
    """Find the doublets among the hits that `Detectors.detect_many` returns.

    Parameters
    ----------
    hits : DataFrame
    fewest : int
        In how many images a pair must stand in the same relation.

    Returns
    -------
    DataFrame
        One row for each doublet, best first. "down" and "right" give the centre of the "second"
        detector from that of the "first", in sides of the first; "octaves" is the base-2 logarithm
        of their sizes' ratio. "images" counts the images that show this relation, and "steadiness"
        is their share of those in which both fire near each other.
    """
    axes = list(hits.loc[:, "image":"top"])[1:-1]  # of stacks, where `detect_many` puts them
    planes = hits.groupby(["image", *axes], dropna=False).ngroup().to_numpy()
    best = hits.assign(image=planes).sort_values("score", ascending=False, kind="stable")
    best = best.groupby(["image", "detector"]).head(_HITS_A_DETECTOR)
    pairs = _pairs(best.groupby("image").head(_HITS_AN_IMAGE))
    together = pairs.groupby(_PAIR).image.nunique().rename("together")
    # A relation near the edge of a bin lies well inside one of a shifted grid.
    votes = pd.concat(
        pairs.groupby([*_PAIR, *np.floor(pairs[_RELATION].to_numpy() * [2, 2, 1] + shift).T])
        .agg(images=("image", "nunique"), **{name: (name, "median") for name in _RELATION})
        .reset_index(_PAIR)
        for shift in product([0.25, 0.75], [0.25, 0.75], [0.5])
    )
    votes = votes.sort_values("images", ascending=False, kind="stable").drop_duplicates(_PAIR)
    votes["steadiness"] = votes.images / votes.join(together, on=_PAIR).together.to_numpy()
    doublets = votes[(votes.images >= fewest) & (votes.steadiness >= 0.5)]
    return doublets[[*_PAIR, *_RELATION, "images", "steadiness"]].reset_index(drop=True)


def _pairs(hits: pd.DataFrame) -> pd.DataFrame:
    """Relate each two hits of different detectors that lie near, but not on, each other."""
    numbered = pd.DataFrame({"image": pd.factorize(hits.image)[0], "row": np.arange(len(hits))})
    image, first, second = numbered.merge(numbered, on="image").to_numpy().T
    kind, names = pd.factorize(hits.detector, sort=True)
    ordered = kind[first] < kind[second]
    image, first, second = image[ordered], first[ordered], second[ordered]
    boxes = hits[BOX].to_numpy(float)
    side = np.sqrt(sizes(boxes).prod(1))
    offset = (centres(boxes[second]) - centres(boxes[first])) / side[first, None]
    near = (abs(offset).max(1) <= _FARTHEST) & (iou(boxes[first], boxes[second]) < _SAME_PLACE)
    columns = image, names[kind[first]], names[kind[second]], *offset.T
    table = pd.DataFrame(dict(zip(["image", *_PAIR, "down", "right"], columns, strict=True)))
    return table.assign(octaves=np.log2(side[second] / side[first]))[near]
