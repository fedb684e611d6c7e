"""The gallery of detectors, and of the best patches of the current one."""

import cv2
import napari
import numpy as np
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QAbstractItemView, QInputDialog, QVBoxLayout, QWidget

from ...patches.detector import PATCH_SIDE, Detector
from ...patches.storage import SUFFIX
from ...viewer.detect.commands import delete_detectors, rename_detector
from ...viewer.detect.exchange import open_detectors, save_detectors
from ...viewer.detect.overlays import show_patch
from ...viewer.detect.session import Detection
from ...viewer.workspace import undo
from .. import controls
from ..controls import SPACING, button
from ..dialogs import ask_file, ask_where
from ..gallery import Card, Gallery
from ..jobs import JobRunner

PORTRAIT_SIDE = 76
DETECTOR_FILES = {f"Detectors (*{SUFFIX})": SUFFIX}
UNTRAINED = "There is no detector yet. Train one, or open a file."
PLACEHOLDER = "Press Draw boxes, box a few examples, and train. The detectors will show here."


def portrait(detector: Detector) -> np.ndarray:
    """Return a square of four: a detector's HOG picture and its three best patches."""
    edges = detector.picture()
    spare = max(edges.shape) - np.array(edges.shape)
    edges = np.pad(edges, np.c_[spare // 2, spare - spare // 2])
    quarters = np.zeros((4, PATCH_SIDE, PATCH_SIDE, 3), np.uint8)
    small = cv2.resize(edges, (PATCH_SIDE, PATCH_SIDE), interpolation=cv2.INTER_AREA)
    quarters[3] = cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX)[..., None]
    for quarter, patch in zip(quarters[:3], detector.patches, strict=False):
        quarter[:] = patch.picture
    return np.vstack([np.hstack([*quarters[:2]]), np.hstack([*quarters[2:]])])


class BankView(QWidget):
    """Shows a viewer's detectors. Selecting cards selects detectors."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner) -> None:
        super().__init__()
        self._viewer, self._detection, self._jobs = viewer, Detection.of(viewer), jobs
        self.buttons = {
            text: button(text, tip, action, jobs)
            for text, action, tip in (
                ("Rename", self._rename, "Rename the selected detector."),
                (
                    "Delete",
                    lambda: delete_detectors(viewer, *self.targets),
                    "Delete the selected detectors.",
                ),
                ("Undo", lambda: undo(viewer), ""),
                ("Open…", self._open, "Open a detector file."),
                ("Save…", self._save, "Save all the detectors to one file."),
            )
        }
        self.detectors, self.patches = Gallery(PLACEHOLDER), Gallery()
        self.detectors.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.detectors.set_thumbnail_size(PORTRAIT_SIDE)
        self.detectors.setMinimumHeight(PORTRAIT_SIDE + 24)
        self.patches.set_thumbnail_size(PATCH_SIDE)
        self.patches.setWrapping(False)
        self.patches.setFixedHeight(PATCH_SIDE + 14)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.detectors, 1)
        layout.addWidget(self.patches)
        layout.addWidget(controls.row(*self.buttons.values()).native)
        self._current: Detector | None = None

        self.detectors.selectionModel().selectionChanged.connect(self._on_selection)
        self.detectors.chosen.connect(self._show_patches)
        self.detectors.opened.connect(self.buttons["Rename"].native.click)
        self.patches.clicked.connect(lambda index: self._on_patch(index.row()))
        self.patches.opened.connect(self._on_patch)
        self.refresh()

    @property
    def targets(self) -> list[str]:
        """The detectors that Rename and Delete act on: the selected ones, or the only one."""
        bank = self._detection.bank
        return self._detection.selected or (bank.names if bank and len(bank) == 1 else [])

    def refresh(self) -> None:
        """Show the present bank."""
        bank = self._detection.bank
        cards = [
            Card(
                each,
                each.name,
                badge=str(rank),
                outline=self._detection.colour(each.name),
                tooltip=_tip(each, rank),
            )
            for rank, each in enumerate(bank or (), 1)
        ]
        with QSignalBlocker(self.detectors.selectionModel()):
            self.detectors.set_cards(cards, portrait)
        self.patches.setVisible(bool(cards))
        if cards:
            self._show_patches(0)
        self.show_selection()

    def show_selection(self) -> None:
        """Select the cards of the detectors in use."""
        selection, model = self.detectors.selectionModel(), self.detectors.model()
        titles = [card.title for card in self.detectors.cards]
        if {titles[x.row()] for x in selection.selectedIndexes()} == {*self._detection.selected}:
            return
        with QSignalBlocker(selection):
            selection.clearSelection()
            for row in map(titles.index, self._detection.selected):
                selection.select(model.index(row), selection.SelectionFlag.Select)
                self._show_patches(row)
        self.detectors.viewport().update()

    def show_state(self) -> None:
        """Enable what can be done with the detectors."""
        step = self._detection.workspace.history.undo_name
        self.buttons["Undo"].tooltip = f"Undo: {step}" if step else "Nothing to undo"
        busy, untrained = controls.BUSY * self._jobs.busy, UNTRAINED * (not self._detection.bank)
        for text, obstacle in {
            "Rename": untrained or "Select one detector." * (len(self.targets) != 1),
            "Delete": untrained or "Select some detectors." * (not self.targets),
            "Open…": "",
            "Save…": untrained,
        }.items():
            controls.enable(self.buttons[text], busy or obstacle)
        self.buttons["Undo"].enabled = bool(step) and not busy

    def _rename(self) -> None:
        (old,) = self.targets
        new, accepted = QInputDialog.getText(self, "Rename", "New name", text=old)
        if accepted and new != old:
            rename_detector(self._viewer, old, new)

    def _open(self) -> None:
        if path := ask_file(self, "Open detectors", next(iter(DETECTOR_FILES))):
            self._jobs.start(*open_detectors.job(self._viewer, path))

    def _save(self) -> None:
        if path := ask_where(
            self, "Save detectors", self._detection.required().names[0], DETECTOR_FILES
        ):
            self._jobs.start(*save_detectors.job(self._viewer, path))

    def _on_selection(self) -> None:
        rows = sorted(index.row() for index in self.detectors.selectionModel().selectedIndexes())
        self._detection.select([self.detectors.cards[row].title for row in rows])

    def _show_patches(self, row: int) -> None:
        assert self._detection.bank is not None
        self._current = detector = self._detection.bank[row]
        cards = [
            Card(index, tooltip=f"Show this patch of {detector.name}\n{patch.source}")
            for index, patch in enumerate(detector.patches)
        ]
        self.patches.set_cards(cards, lambda index: detector.patches[index].picture)

    def _on_patch(self, row: int) -> None:
        if self._current is not None and not self._jobs.busy:
            name = self._current.name
            self._jobs.attempt(lambda: self._jobs.start(*show_patch.job(self._viewer, name, row)))


def _tip(detector: Detector, rank: int) -> str:
    return (
        f"{detector.name}\nRank {rank}, quality {detector.quality:.2f}\n"
        "Click to use it alone, Ctrl+click to add or remove it."
    )
