"""The Shapes layer that shows an image's hits, and the user's verdicts on them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Shapes

from ...patches.bank import DEFAULT_THRESHOLD
from ...patches.boxes import BOX, iou
from ..jobs import SHAPES_A_STEP
from ..planes import Plane, placement
from .boxes import PALETTE, bounding_boxes, line_width, rectangles

RIGHT, WRONG = "right", "wrong"
# Drawing more would stall the window. The count and exports still take every hit.
MOST_DRAWN = 3000
_FEATURES = {"label": object, "score": float, "mark": object}
_FACES = {"": "#00000000", RIGHT: "#00e06050", WRONG: "#ff202090"}
_SAME_THING = 0.35


class Hits:
    """All hits on one image layer, of which those above a threshold are shapes in `layer`.

    The layer is the only copy of what it shows, so boxes that the user moves, deletes or adds
    stay that way when the threshold changes. After a change, `draw_some` fills it.
    """

    def __init__(self, viewer: ViewerModel, plane: Plane) -> None:
        self.plane = plane
        self._hidden = self._rows(pd.DataFrame(columns=[*BOX, "slice", "score", "label"]))
        self.layer: Shapes = viewer.add_shapes(
            name=f"{plane.layer.name} hits",
            features=self._hidden[list(_FEATURES)],
            opacity=1,
            **placement(plane.layer),
        )
        self.threshold = DEFAULT_THRESHOLD
        self.only: Collection[str] | None = None
        self.colours: Mapping[str, str] = {}
        # For each slice that was searched, those of the present detectors that ran on it.
        self.searched: dict[tuple, set[str]] = {}
        self._width = 1.0
        self.layer.events.data.connect(self._on_data)

    def update(
        self, found: pd.DataFrame, slices: Collection[tuple], labels: Collection[str] | None
    ) -> None:
        """Put new hits in place of the unmarked ones of some slices and labels (or of all)."""
        rows = self._all()
        boxes = self._boxes(rows)
        stale = boxes["slice"].isin(slices) & (rows.mark == "")
        if labels is not None:
            stale &= rows.label.isin(labels)
        fresh = np.ones(len(found), bool)
        for mark in boxes[rows.mark != ""].itertuples():
            same = iou(found[BOX].to_numpy(float), np.array(mark[1:5])) >= _SAME_THING
            fresh &= ~(same & (found.label == mark.label) & found["slice"].isin([mark.slice]))
        self._width = line_width(found) if len(found) else self._width
        self._hide(_join(rows[~stale], self._rows(found[fresh])))

    def relabel(self, labels: Mapping[str, str | None]) -> None:
        """Give some hits new labels, and remove those whose new label is None."""
        rows = self._all()
        rows["label"] = pd.Series([labels.get(label, label) for label in rows.label], dtype=object)
        self._hide(rows[rows.label.notna()])
        for index, names in self.searched.items():
            self.searched[index] = {new for name in names if (new := labels.get(name, name))}

    def complete_slices(self, names: Collection[str]) -> list[tuple]:
        """Return the slices on which all these detectors ran, in order."""
        return sorted(index for index, ran in self.searched.items() if ran.issuperset(names))

    def draw_some(self) -> bool:
        """Bring the layer a step nearer to what it should show, and say whether there is more."""
        layer = self.layer
        unwanted = np.flatnonzero(~self._wanted(layer.features, MOST_DRAWN))
        if len(unwanted) > SHAPES_A_STEP:  # older napari removes shapes one at a time
            self._hide(self._all())
        elif len(unwanted):
            self._hidden = _best_first(self._shown().iloc[unwanted], self._hidden)
            layer.selected_data = set()
            layer.remove(unwanted.tolist())
        room = MOST_DRAWN - self._accepted(layer.features).sum()
        waiting = self._hidden[self._wanted(self._hidden, room)]
        new, features = waiting[:SHAPES_A_STEP], layer.features.copy()
        if len(new):
            self._hidden = self._hidden.drop(new.index)
            layer.add(
                list(new.vertices),
                shape_type=list(new.kind),
                edge_width=self._width,
                edge_color=[self.colours.get(label, PALETTE[0]) for label in new.label],
                face_color=[_FACES.get(mark, _FACES[""]) for mark in new.mark],
            )
            features = _join(features, new.drop(columns=["vertices", "kind"]))
        layer.selected_data = set()
        self._set_features(features)
        return len(waiting) > len(new)

    def mark(self, verdict: str, rows: Collection[int] | None = None) -> None:
        """Mark the selected shapes, or these rows, as right or wrong ("" for neither)."""
        if verdict not in _FACES:
            raise ValueError(f"A hit is {RIGHT!r}, {WRONG!r} or '', not {verdict!r}.")
        chosen = sorted(self.layer.selected_data if rows is None else rows)
        if not chosen:
            raise ValueError(f"Select some boxes in “{self.layer.name}” first.")
        features = self.layer.features.copy()
        features.loc[chosen, "mark"] = verdict
        self.layer.selected_data = set()
        self._set_features(features)
        self.layer.face_color = [_FACES.get(mark, _FACES[""]) for mark in features.mark]

    def count(self, threshold: float | None = None) -> int:
        """Count the accepted hits, at the present threshold or at another."""
        parts = self.layer.features, self._hidden
        return sum(int(self._accepted(part, threshold).sum()) for part in parts)

    def table(self) -> pd.DataFrame:
        """Return the accepted hits: those above the threshold or marked right, and not wrong."""
        rows = self._all()
        return self._boxes(_best_first(rows[self._accepted(rows)]))

    def marked(self) -> pd.DataFrame:
        """Return the hits that are marked right or wrong."""
        rows = self._all()
        return self._boxes(rows[rows.mark != ""])

    def _on_data(self, event: Any) -> None:
        # Older napari would hand the score of the last selected hit to a box that is drawn.
        if event.action == "adding":
            self.layer.feature_defaults = self.layer.feature_defaults.assign(
                score=np.nan, mark=RIGHT
            )

    def _accepted(self, rows: pd.DataFrame, threshold: float | None = None) -> pd.Series:
        passes = rows.score >= (self.threshold if threshold is None else threshold)
        return self._chosen(rows) & (rows.mark != WRONG) & (passes | (rows.mark == RIGHT))

    def _wanted(self, rows: pd.DataFrame, room: int) -> pd.Series:
        """Say which rows belong in the layer: the first accepted ones, and the marked ones."""
        accepted = self._accepted(rows)
        return (accepted & (accepted.cumsum() <= room)) | (self._chosen(rows) & (rows.mark != ""))

    def _chosen(self, rows: pd.DataFrame) -> pd.Series:
        return rows.label.notna() if self.only is None else rows.label.isin(self.only)

    def _rows(self, found: pd.DataFrame) -> pd.DataFrame:
        rows = found[["label", "score"]].assign(mark="").astype(_FEATURES).reset_index(drop=True)
        vertices = pd.Series(list(rectangles(self.plane, found)), dtype=object)
        return rows.assign(vertices=vertices, kind="rectangle")

    def _shown(self) -> pd.DataFrame:
        vertices = pd.Series(self.layer.data, dtype=object)
        return self.layer.features.assign(vertices=vertices, kind=self.layer.shape_type)

    def _all(self) -> pd.DataFrame:
        return _join(self._shown(), self._hidden)

    def _boxes(self, rows: pd.DataFrame) -> pd.DataFrame:
        boxes = bounding_boxes(self.plane, list(rows.vertices), list(rows.kind))
        return boxes.join(rows[list(_FEATURES)].reset_index(drop=True))

    def _hide(self, rows: pd.DataFrame) -> None:
        """Empty the layer, and keep these hits for `draw_some`."""
        self._hidden = _best_first(rows)
        self.layer.selected_data = set()
        self.layer.data = []
        self.layer.features = self.layer.features[:0]  # napari keeps them

    def _set_features(self, features: pd.DataFrame) -> None:
        self.layer.features = features
        # A box that the user draws here is an object that was missed.
        label = next(iter(self.only or self.colours), "")
        drawn = {"label": label, "score": np.nan, "mark": RIGHT}
        self.layer.feature_defaults = dict.fromkeys(features) | drawn
        with self.layer.block_thumbnail_update():
            self.layer.current_edge_width = self._width
            self.layer.current_edge_color = self.colours.get(label, PALETTE[0])
            self.layer.current_face_color = _FACES[RIGHT]


def _join(*parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[-1:], ignore_index=True)


def _best_first(*parts: pd.DataFrame) -> pd.DataFrame:
    return _join(*parts).sort_values("score", ascending=False, kind="stable", ignore_index=True)
