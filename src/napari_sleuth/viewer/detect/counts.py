"""How many hits there are on each slice of a layer, or in each image of a folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...files import PathLike
from ...formats import write_boxes
from ...images import list_images, read_image
from ...patches.sources import attempt_each, successes
from ...progress import Progress
from ..jobs import Job, Steps, counted
from ..showing import WHOLE_CANVAS, look_at
from . import overlays
from .boxes import PALETTE, plane_name, with_image_names
from .hits import MOST_DRAWN, Hits
from .session import DetectSession


@dataclass(frozen=True)
class Counts:
    """The hits in a set of images.

    Attributes
    ----------
    name
        That of the layer or the folder.
    hits
        A row for each hit, with its "image" and its "label".
    table
        A row for each image that was searched, and a column for each label.
    visit
        Returns the job that shows the image of a row.
    shapes
        The shape of each image that is not a file.
    """

    name: str
    threshold: float
    hits: pd.DataFrame
    table: pd.DataFrame
    visit: Callable[[int], Job]
    shapes: Mapping[str, tuple[int, ...]] | None = None

    @property
    def summary(self) -> str:
        """The totals, in a sentence."""
        images = counted(len(self.table), "image")
        return f"{counted(len(self.hits), 'hit')} in {images}, at a score ≥ {self.threshold:.2f}."


def count_layer(session: DetectSession, hits: Hits) -> Counts:
    """Count the accepted hits on each slice that the present detectors have searched."""
    labels, layer = session.chosen().names, hits.plane.layer
    if not (slices := hits.complete_slices(labels)):
        raise ValueError("These hits are from other detectors. Detect again first.")
    planes, found = [replace(hits.plane, index=index) for index in slices], hits.table()
    found = with_image_names(hits.plane, found[found["slice"].isin(slices)])
    names, shape = [plane_name(plane) for plane in planes], hits.plane.pixels.shape

    def visit(row: int) -> Job:
        corners = planes[row].to_data([(0, 0), shape[:2]])
        return Job(lambda _: None, lambda _: look_at(session.viewer, layer, corners, WHOLE_CANVAS))

    table = _tally(found, names, labels)
    return Counts(layer.name, hits.threshold, found, table, visit, dict.fromkeys(names, shape))


def count_folder(session: DetectSession, folder: PathLike, output: PathLike | None = None) -> Job:
    """Detect in each image of a folder at the present threshold, and save the boxes if asked."""
    bank, threshold, folder = session.chosen(), session.threshold, Path(folder)
    notes: list[str] = []

    def work(progress: Progress) -> Counts:
        files = [folder] if folder.is_file() else list(list_images(folder))
        search = partial(bank.detect, threshold=threshold)
        results = attempt_each(search, files, "Detecting", progress)
        read = {str(files[number]): hits for number, hits in successes(results, notes.append)}
        found = pd.concat(read, names=["image", None]).reset_index("image")
        found = found.reset_index(drop=True).rename(columns={"detector": "label"})
        if output is not None:
            write_boxes(found, output)
        paths, table = list(read), _tally(found, list(read), bank.names)
        root = folder.parent if folder.is_file() else folder
        table.iloc[:, 0] = [os.path.relpath(path, root) for path in paths]
        return Counts(
            f"{folder.absolute().name}/",
            threshold,
            found,
            table,
            lambda row: _visit(session, paths[row], read[paths[row]]),
        )

    def finish(counts: Counts) -> Counts:
        saved = [f"Saved to {Path(output).name}."] if output else []
        session.message(" ".join([counts.summary, *saved, *notes]))
        return counts

    return Job(work, finish)


def _tally(hits: pd.DataFrame, images: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
    """Return the number of hits of each label in each image, also where there is none."""
    counts = hits.groupby(["image", "label"]).size().unstack(fill_value=0)
    columns = list(dict.fromkeys([*labels, *counts.columns]))
    counts = counts.reindex(index=images, columns=columns, fill_value=0).astype(int)
    return counts.rename_axis(index="image", columns=None).reset_index(allow_duplicates=True)


def _visit(session: DetectSession, path: str, hits: pd.DataFrame) -> Job:
    def finish(pixels: np.ndarray) -> Steps:
        plane = overlays.visit_file(session.viewer, path, pixels)
        yield
        table = hits.rename(columns={"detector": "label"})[:MOST_DRAWN]
        layer = overlays.show_boxes(session.viewer, plane, table, "counted")
        if len(table):
            layer.edge_color = [session.colours.get(label, PALETTE[0]) for label in table.label]

    return Job(lambda _: read_image(path), finish)
