"""The Detect panel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import pandas as pd
from magicgui.widgets import ComboBox, Container, RadioButtons
from napari.layers import Image, Shapes
from platformdirs import user_cache_path
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QInputDialog

from ...patches.boxes import BOX
from ...patches.storage import SUFFIX
from ...viewer.boxes import add_box_layer, label_shapes
from ...viewer.detect import DetectSession, Job
from ...viewer.hits import MOST_DRAWN, RIGHT, WRONG, Hits
from ...viewer.planes import Plane, unwrap
from ..jobs import JobRunner, call_when_destroyed
from . import form
from .bank import BankView

BOX_FILES = {"CSV (*.csv)": ".csv", "COCO JSON (*.json)": ".json", "PASCAL VOC (*.xml)": ".xml"}
DETECTOR_FILES = {f"Detectors (*{SUFFIX})": SUFFIX}
REDRAW_MS = 60


class DetectPanel(Container):
    """Trains or discovers detectors, runs them, and shows them and their hits."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        self.viewer = viewer = unwrap(napari_viewer)
        self.session = DetectSession.of(viewer)
        self.jobs, self.bank = JobRunner(), BankView(self.session)
        self.image = form.chooser(
            lambda: [(x.name, x) for x in form.image_layers(viewer)], label="Image"
        )
        self.mode = RadioButtons(choices=[form.FROM_BOXES, form.DISCOVER], orientation="horizontal")
        self.mode.value = form.FROM_BOXES
        self.training, self.discovery = form.TrainForm(self.session), form.DiscoverForm(viewer)
        self.hits = form.HitsForm()
        self.hits.threshold.value = self.session.threshold
        self.bank.select(self.session.selected)
        self.edits = {
            "rename": form.button("Rename", "Rename the selected detector."),
            "delete": form.button("Delete", "Delete the selected detectors."),
            "undo": form.button("Undo", "Go back to the detectors before the last change."),
            "open": form.button("Open…", "Open a detector file."),
            "save": form.button("Save…", "Save all the detectors to one file."),
        }
        top = [
            form.column(self.image, labels=True),
            self.mode,
            self.training.widget,
            self.discovery.widget,
        ]
        super().__init__(
            widgets=[*top, form.row(*self.edits.values()), self.hits.widget], labels=False
        )
        self.margins = (6, 4, 6, 4)
        layout = self.native.layout()
        layout.setSpacing(4)
        layout.insertWidget(len(top), self.bank, 1)
        layout.addWidget(self.jobs)
        self._redraw = QTimer(self.native, singleShot=True, interval=REDRAW_MS)
        self._connect()
        self._on_mode()
        self._on_active_layer()
        self._show_state()

    def start(self, job: Job) -> None:
        """Run a job in the background. `outcome` then holds what its last step returned."""
        self.outcome: Any = None
        self.jobs.start(job.work, lambda result: setattr(self, "outcome", job.finish(result)))

    def chosen_image(self) -> Image:
        """Return the image layer that the panel works on."""
        if self.image.value is None:
            raise ValueError("Open an image first.")
        return self.image.value

    def chosen_hits(self) -> Hits:
        """Return the hits on the chosen image."""
        if hits := self.session.hits(self.chosen_image()):
            return hits
        raise ValueError("There are no hits on this image yet. Press Detect.")

    def draw_boxes(self) -> Shapes:
        """Turn on the rectangle tool, on the layer of examples or on a new one."""
        layer = self.training.shapes.value
        if layer is None:
            plane = Plane.displayed(self.viewer, self.chosen_image())
            layer = add_box_layer(
                self.viewer, plane, pd.DataFrame(columns=[*BOX, "slice"]), "object"
            )
            self.training.shapes.value = layer
        self.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, "add_rectangle"
        self._on_label()
        self.jobs.say("Drag a box around each example, then press Train and detect.")
        return layer

    def train(self, **extra: Any) -> None:
        """Train from the chosen layer of examples, and detect."""
        image, shapes = self.chosen_image(), self.training.shapes.value
        if shapes is None:
            raise ValueError("There are no examples yet. Press Draw boxes and box a few.")
        options = {name: box.value for name, box in self.training.options.items()}
        self.start(self.session.train(image, shapes, **options | extra))

    def discover(self, **extra: Any) -> None:
        """Discover in the chosen stack or folder. A run that was cancelled is resumed."""
        images, background = self.discovery.images.value, self.discovery.background.value
        if images is None:
            raise ValueError("Open a stack, or choose a folder of images to look in.")
        options = {name: box.value for name, box in self.discovery.options.items()}
        options["patch_size"] = options["patch_size"] or None
        options["checkpoint"] = user_cache_path("napari-sleuth") / "discoveries"
        others = None if background == form.NO_BACKGROUND else background
        self.start(self.session.discover(images, others, **options | extra))

    def mark(self, verdict: str, rows: list[int] | None = None) -> None:
        """Mark the selected hits, or these rows of their layer."""
        self.chosen_hits().mark(verdict, rows)
        self._show_state()

    def _connect(self) -> None:
        session, training, discovery, hits = self.session, self.training, self.discovery, self.hits
        actions: list[tuple[Any, Callable[[], object]]] = [
            (training.draw, self.draw_boxes),
            (training.run, self.train),
            (discovery.images_folder, partial(self._choose_folder, discovery.images)),
            (discovery.background_folder, partial(self._choose_folder, discovery.background)),
            (discovery.run, self.discover),
            (self.edits["rename"], self._rename),
            (self.edits["delete"], lambda: session.delete(self.bank.targets)),
            (self.edits["undo"], session.undo),
            (self.edits["open"], self._open),
            (self.edits["save"], self._save),
            (hits.detect, self._detect),
            (hits.heat, lambda: self.start(session.heat_map(self.chosen_image()))),
            (hits.right, partial(self.mark, RIGHT)),
            (hits.wrong, partial(self.mark, WRONG)),
            (hits.retrain, lambda: self.start(session.retrain(self.chosen_image()))),
            (hits.load, self._import),
            (hits.save, self._export),
        ]
        for button, action in actions:
            button.changed.connect(lambda _, action=action: self._attempt(action))
        self.bank.rename_asked.connect(lambda: self._attempt(self._rename))
        self.bank.patch_chosen.connect(self._show_patch)
        self.mode.changed.connect(self._on_mode)
        self.image.changed.connect(self._show_state)
        training.label.changed.connect(self._on_label)
        hits.threshold.changed.connect(self._on_threshold)
        self._redraw.timeout.connect(lambda: session.set_threshold(hits.threshold.value))
        self.jobs.busy_changed.connect(lambda _: self._show_state())
        layers = self.viewer.layers
        # These outlive the panel, so it must let go of them.
        links: list[tuple[Any, Callable[..., None]]] = [
            (session.detectors_changed, self.bank.refresh),
            (session.detectors_changed, self._show_state),
            (session.hits_changed, self._on_layers),
            (session.message, self.jobs.say),
            (layers.events.inserted, self._on_layers),
            (layers.events.removed, self._on_layers),
            (layers.events.reordered, self._on_layers),
            (layers.selection.events.active, self._on_active_layer),
        ]
        for signal, slot in links:
            signal.connect(slot)
        call_when_destroyed(self.native, [partial(s.disconnect, slot) for s, slot in links])

    def _attempt(self, action: Callable[[], object]) -> None:
        self.jobs.say("")
        try:
            action()
        except ValueError as error:
            self.jobs.say(str(error))

    def _detect(self) -> None:
        if self.hits.scope.value != form.A_FOLDER:
            everywhere = self.hits.scope.value == form.ALL_SLICES
            self.start(self.session.detect(self.chosen_image(), everywhere))
            return
        folder = QFileDialog.getExistingDirectory(self.native, "Detect in a folder")
        if folder and (path := self._ask_where("Save the boxes", f"{folder} boxes", BOX_FILES)):
            self.start(self.session.detect_folder(folder, path))

    def _rename(self) -> None:
        for old in self.bank.targets[:1]:
            new, accepted = QInputDialog.getText(self.native, "Rename", "New name", text=old)
            if accepted and new != old:
                self.session.rename(old, new)

    def _open(self) -> None:
        if path := QFileDialog.getOpenFileName(self.native, "Open detectors", "", *DETECTOR_FILES)[
            0
        ]:
            self.start(self.session.open(path))

    def _save(self) -> None:
        if path := self._ask_where("Save detectors", "my", DETECTOR_FILES):
            self.start(self.session.save(path))

    def _import(self) -> None:
        image, kinds = self.chosen_image(), "Boxes (*.csv *.tsv *.txt *.xml *.json)"
        if path := QFileDialog.getOpenFileName(self.native, "Import boxes", "", kinds)[0]:
            self.start(self.session.import_boxes(path, image))

    def _export(self) -> None:
        image, active = self.chosen_image(), self.viewer.layers.selection.active
        shapes = active if isinstance(active, Shapes) else self.chosen_hits().layer
        if path := self._ask_where(f"Export “{shapes.name}”", shapes.name, BOX_FILES):
            self.start(self.session.export_boxes(path, image, shapes))

    def _ask_where(self, title: str, name: str, kinds: dict[str, str]) -> Path | None:
        """Ask for a file to write. The dialog adds the suffix, so it also asks before replacing."""
        dialog = QFileDialog(self.native, title, name)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(kinds))
        dialog.setDefaultSuffix(next(iter(kinds.values())))
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
        return Path(dialog.selectedFiles()[0]) if dialog.exec() else None

    def _choose_folder(self, box: ComboBox) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "Choose a folder of images"):
            self.discovery.choose(box, Path(folder))

    def _show_patch(self, patch: Any) -> None:
        if not self.jobs.busy:
            self._attempt(lambda: self.start(self.session.show_patch(patch)))

    def _on_mode(self) -> None:
        self.training.widget.visible = self.mode.value == form.FROM_BOXES
        self.discovery.widget.visible = self.mode.value == form.DISCOVER

    def _on_layers(self, *_: object) -> None:
        self.reset_choices()
        self._show_state()

    def _on_active_layer(self, *_: object) -> None:
        self.reset_choices()
        active = self.viewer.layers.selection.active
        images = [hits.plane.layer for hits in self.session.all_hits if hits.layer is active]
        for box in (self.image, self.training.shapes):
            for layer in (active, *images):
                if any(layer is choice for choice in box.choices):
                    box.value = layer

    def _on_label(self) -> None:
        if (layer := self.training.shapes.value) is not None:
            label_shapes(layer, self.training.label.value)

    def _on_threshold(self) -> None:
        # The count follows the slider at once; the boxes, as fast as they can be drawn.
        self._show_state()
        if not self._redraw.isActive():
            self._redraw.start()

    def _show_state(self) -> None:
        idle, ready = not self.jobs.busy, bool(self.session.detectors)
        hits = self.session.hits(self.image.value)
        count = hits.count(self.hits.threshold.value) if hits else None
        self.hits.level.value = f"Score ≥ {self.hits.threshold.value:.2f}"
        self.hits.count.value = "" if count is None else f"{count:,} hit{'s' * (count != 1)}"
        if (count or 0) > MOST_DRAWN:
            self.hits.count.value += f" ({MOST_DRAWN:,} drawn)"
        for widget in (self.training.run, self.discovery.run, self.hits.load, self.hits.save):
            widget.enabled = idle
        for widget in (self.hits.detect, self.hits.heat, self.edits["save"]):
            widget.enabled = idle and ready
        self.hits.right.enabled = self.hits.wrong.enabled = hits is not None
        self.hits.retrain.enabled = idle and ready and hits is not None
        self.edits["open"].enabled = idle
        self.edits["undo"].enabled = idle and self.session.can_undo
        self.edits["rename"].enabled = idle and len(self.bank.targets) == 1
        self.edits["delete"].enabled = idle and bool(self.bank.targets)
