"""The two ways in which the Detect panel makes detectors: from boxes, and by discovery."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from napari.layers import Image, Shapes

from ...images import dinov2
from ...viewer.detect.exchange import new_boxes
from ...viewer.detect.learning import discover_in, example_layers, label_shapes, train_from_shapes
from ...viewer.objects.views import is_on, known_view
from ...viewer.planes import Plane
from ..controls import button, chooser, column, field, layer_choices, row
from ..dialogs import ask_folder
from ..jobs import JobRunner

NO_BACKGROUND = "None"
PATCH_SIDES = (16, 23, 32, 45, 64, 90, 128, 180, 256)
COLOUR_TIP = "Use colour as well as edges."


class TrainForm:
    """Where the examples are, and how to train from them. `image` returns the chosen layer."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner, image: Callable[[], Image]) -> None:
        self._viewer, self._jobs, self._image = viewer, jobs, image
        self.shapes = chooser(self._layers, tooltip="Any shape counts, by the box around it.")
        self.shapes.native.setPlaceholderText("none yet")
        self.draw = button("Draw boxes", "Box examples on the image.", self.draw_boxes, jobs)
        self.label = LineEdit(
            tooltip="The label of the selected shapes and of the next ones. Each gets a detector."
        )
        self.label.native.setPlaceholderText("the layer’s name")
        self.label.changed.connect(self._on_label)
        self.options = {
            "features": _features_box(),
            "mirror": CheckBox(text="Mirror", value=True, tooltip="Find mirror images too."),
            "rotate": CheckBox(
                text="Rotate", tooltip="Search at 24 angles. Roundish things do not need it."
            ),
            "colour": CheckBox(text="Colour", value=True, tooltip=COLOUR_TIP),
        }
        tip = "One box is enough, and five are better."
        self.run = button("Train and detect", tip, self.start, jobs, main=True)
        features, *switches = self.options.values()
        self.widget = column(
            field("Examples", self.shapes, self.draw),
            field("Label", self.label),
            field("Features", features),
            row(*switches),
            self.run,
        )

    def draw_boxes(self) -> None:
        """Turn on the rectangle tool, on the layer of examples or on a new one."""
        viewer, layer, image = self._viewer, self.shapes.value, self._image()
        view = None if layer is None else known_view(layer)
        if layer is None or (view is not None and len(view.objects) and not is_on(view, image)):
            layer = new_boxes(viewer, Plane.displayed(viewer, image), "object").layer
            self.shapes.value = layer
        viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, "add_rectangle"
        self._on_label()
        self._jobs.say("Drag a box around each example, then press Train and detect.")

    def start(self) -> None:
        """Train from the chosen layer of examples, and detect."""
        options = {name: box.value for name, box in self.options.items()}
        job = train_from_shapes.job(self._viewer, self.shapes.value, self._image(), **options)
        self._jobs.start(*job)

    def _on_label(self) -> None:
        if (layer := self.shapes.value) is not None:
            label_shapes(layer, self.label.value)

    def _layers(self) -> list[tuple[str, Shapes]]:
        return [(layer.name, layer) for layer in example_layers(self._viewer)]


class DiscoverForm:
    """Which stacks or folders to discover from, and how."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner) -> None:
        self._viewer, self._jobs = viewer, jobs
        self._folders: list[Path] = []
        self.images = chooser(self._sources, tooltip="A stack, or a folder of images.")
        self.background = chooser(
            lambda: [(NO_BACKGROUND, NO_BACKGROUND), *self._sources()],
            tooltip="Images in which the patches should not be found.",
        )
        images_folder, background_folder = (
            button("Folder…", "Choose a folder of images.", partial(self._ask, box), jobs)
            for box in (self.images, self.background)
        )
        self.options = {
            "n_detectors": SpinBox(value=50, min=1, max=10_000, tooltip="The most to keep."),
            "method": ComboBox(
                choices=[("LDA", "lda"), ("SVM", "svm")],
                tooltip="SVM is the published method, and is much slower.",
            ),
            "patch_size": ComboBox(
                choices=[("auto", 0), *((f"{side} px", side) for side in PATCH_SIDES)],
                tooltip="The side of the smallest patch. Auto is a quarter of the image.",
            ),
            "colour": CheckBox(text="Colour", tooltip=COLOUR_TIP),
            "features": _features_box(),
        }
        tip = "Find the patches that recur. It takes seconds to minutes."
        self.run = button("Discover", tip, self.start, jobs, main=True)
        count, method, size, colour, features = self.options.values()
        self.widget = column(
            field("Look in", self.images, images_folder),
            field("Not in", self.background, background_folder),
            field("Detectors", count, method),
            field("Patch size", size, colour),
            field("Features", features),
            self.run,
        )

    def start(self) -> None:
        """Discover in the chosen stack or folder. A run that was cancelled is resumed."""
        images, background = self.images.value, self.background.value
        if images is None:
            raise ValueError("Open a stack, or choose a folder of images to look in.")
        options = {name: box.value for name, box in self.options.items()}
        options["patch_size"] = options["patch_size"] or None
        others = None if background == NO_BACKGROUND else background
        self._jobs.start(*discover_in.job(self._viewer, images, others, **options))

    def _ask(self, box: ComboBox) -> None:
        if folder := ask_folder(self._jobs, "Choose a folder of images"):
            self._folders = list(dict.fromkeys([*self._folders, folder]))
            self.widget.reset_choices()
            box.value = folder

    def _sources(self) -> list[tuple[str, Image | Path]]:
        folders = [(f"{folder.name}/", folder) for folder in self._folders]
        return [*layer_choices(self._viewer, Image), *folders]


def _features_box() -> ComboBox:
    """Return the choice of features. Without the `deep` extra, it says how to get DINOv2."""
    deep = "Edges + DINOv2" if dinov2.is_installed() else dinov2.INSTALL_HINT
    box = chooser(
        lambda: [("Edges", "hog"), (deep, "dinov2")],
        tooltip="Edges are quick. DINOv2 adds meaning, is slower, and downloads a model once.",
    )
    box.native.model().item(1).setEnabled(dinov2.is_installed())
    return box
