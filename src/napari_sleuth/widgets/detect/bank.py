"""The gallery of detectors, and of the best patches of the current one."""

import cv2
import numpy as np
from qtpy.QtWidgets import QAbstractItemView, QInputDialog, QVBoxLayout, QWidget

from ...patches.detector import PATCH_SIDE, Detector
from ...patches.storage import SUFFIX
from ...viewer.detect import actions, exchange
from ...viewer.detect.session import DetectSession
from .. import controls
from ..controls import SPACING, button
from ..dialogs import ask_file, ask_where
from ..gallery import Card, Gallery
from ..jobs import JobRunner

PORTRAIT_SIDE = 76
DETECTOR_FILES = {f"Detectors (*{SUFFIX})": SUFFIX}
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
    """Shows a session's detectors. Selecting cards selects detectors."""

    def __init__(self, session: DetectSession, jobs: JobRunner) -> None:
        super().__init__()
        self._session, self._jobs = session, jobs
        self.buttons = {
            text: button(text, tip, action, jobs)
            for text, action, tip in (
                ("Rename", self._rename, "Rename the selected detector."),
                ("Delete", lambda: session.delete(self.targets), "Delete the selected detectors."),
                ("Undo", session.undo, "Go back to the detectors before the last change."),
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
        selected = session.selected
        self.refresh()
        self.select(selected)

    @property
    def targets(self) -> list[str]:
        """The detectors that Rename and Delete act on: the selected ones, or the only one."""
        bank = self._session.detectors
        return self._session.selected or (bank.names if bank and len(bank) == 1 else [])

    def refresh(self) -> None:
        """Show the session's present bank."""
        bank, colours = self._session.detectors, self._session.colours
        cards = [
            Card(
                each,
                each.name,
                badge=str(rank),
                outline=colours[each.name],
                tooltip=_tip(each, rank),
            )
            for rank, each in enumerate(bank or (), 1)
        ]
        self.detectors.set_cards(cards, portrait)
        self.patches.setVisible(bool(cards))
        if cards:
            self._show_patches(0)

    def select(self, names: list[str]) -> None:
        """Select detectors as clicks on their cards would."""
        self._session.select(names)
        selection, model = self.detectors.selectionModel(), self.detectors.model()
        selection.blockSignals(True)
        selection.clearSelection()
        for row, card in enumerate(self.detectors.cards):
            if card.title in self._session.selected:
                selection.select(model.index(row), selection.SelectionFlag.Select)
                self._show_patches(row)
        selection.blockSignals(False)
        self.detectors.viewport().update()

    def show_state(self) -> None:
        """Enable what can be done with the detectors."""
        for text, possible in {
            "Rename": len(self.targets) == 1,
            "Delete": bool(self.targets),
            "Undo": self._session.can_undo,
            "Open…": True,
            "Save…": bool(self._session.detectors),
        }.items():
            self.buttons[text].enabled = possible and not self._jobs.busy

    def _rename(self) -> None:
        (old,) = self.targets
        new, accepted = QInputDialog.getText(self, "Rename", "New name", text=old)
        if accepted and new != old:
            self._session.rename(old, new)

    def _open(self) -> None:
        if path := ask_file(self, "Open detectors", next(iter(DETECTOR_FILES))):
            self._jobs.start(*exchange.open_bank(self._session, path))

    def _save(self) -> None:
        if path := ask_where(self, "Save detectors", self._session.bank().names[0], DETECTOR_FILES):
            self._jobs.start(*exchange.save_bank(self._session, path))

    def _on_selection(self) -> None:
        rows = sorted(index.row() for index in self.detectors.selectionModel().selectedIndexes())
        self._session.select([self.detectors.cards[row].title for row in rows])

    def _show_patches(self, row: int) -> None:
        assert self._session.detectors is not None
        self._current = detector = self._session.detectors[row]
        cards = [
            Card(index, tooltip=f"Show this patch of {detector.name}\n{patch.source}")
            for index, patch in enumerate(detector.patches)
        ]
        self.patches.set_cards(cards, lambda index: detector.patches[index].picture)

    def _on_patch(self, row: int) -> None:
        if self._current is not None and not self._jobs.busy:
            patch = self._current.patches[row]
            self._jobs.attempt(lambda: self._jobs.start(*actions.show_patch(self._session, patch)))


def _tip(detector: Detector, rank: int) -> str:
    return (
        f"{detector.name}\nRank {rank}, quality {detector.quality:.2f}\n"
        "Click to use it alone, Ctrl+click to add or remove it."
    )
