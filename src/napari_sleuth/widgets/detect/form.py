"""The magicgui controls of the Detect panel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import (
    CheckBox,
    ComboBox,
    Container,
    FloatSlider,
    Label,
    LineEdit,
    PushButton,
    SpinBox,
    Widget,
)
from napari.components import ViewerModel
from napari.layers import Image, Shapes

from ...images import dinov2
from ...patches.detectors import DEFAULT_THRESHOLD
from ...viewer.detect import LOWEST_THRESHOLD, DetectSession
from ...viewer.detect_overlays import HEAT_MAP, PATCH, has_role
from ...viewer.layers import own_layers

FROM_BOXES, DISCOVER = "From boxes", "Discover"
THIS_SLICE, ALL_SLICES, A_FOLDER = "This slice", "All slices", "A folder…"
NO_BACKGROUND = "None"
PATCH_SIDES = (16, 23, 32, 45, 64, 90, 128, 180, 256)


def button(text: str, tooltip: str) -> PushButton:
    return PushButton(text=text, tooltip=tooltip)


def row(*widgets: Widget, label: str = "") -> Container:
    """Put widgets side by side, the first taking any spare width."""
    container = Container(widgets=widgets, layout="horizontal", labels=False, label=label)
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    if label:
        container.native.layout().setStretch(0, 1)
    return container


def column(*widgets: Widget, labels: bool = False) -> Container:
    container = Container(widgets=widgets, labels=labels)
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    return container


def chooser(choices: Callable[[], list[tuple[str, Any]]], **options: Any) -> ComboBox:
    """Return a list of layers or folders, which long names cannot widen."""
    box = ComboBox(choices=lambda _: choices(), **options)
    box.native.setMinimumContentsLength(6)
    box.native.setSizeAdjustPolicy(
        box.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    )
    return box


def features_box() -> ComboBox:
    """Return the choice of features. Without the `deep` extra, it says how to get DINOv2."""
    deep = "HOG + DINOv2" if dinov2.is_installed() else dinov2.INSTALL_HINT
    box = chooser(
        lambda: [("HOG", "hog"), (deep, "dinov2")],
        label="Features",
        tooltip="HOG sees edges. DINOv2 adds meaning, is slower, and downloads a model once.",
    )
    box.native.model().item(1).setEnabled(dinov2.is_installed())
    return box


def image_layers(viewer: ViewerModel) -> list[Image]:
    """Return the user's image layers, top first."""
    return [layer for layer in own_layers(viewer, Image) if not has_role(layer, HEAT_MAP)]


class TrainForm:
    """Where the examples are, and how to train from them."""

    def __init__(self, session: DetectSession) -> None:
        self._session = session
        self.shapes = chooser(self._layers, tooltip="Any shape counts, by the box around it.")
        self.draw = button("Draw boxes", "Start boxing examples on the image.")
        self.label = LineEdit(
            label="Label",
            tooltip="The label of the selected shapes and of the next ones. Each gets a detector.",
        )
        self.label.native.setPlaceholderText("the layer’s name")
        self.options = {
            "mirror": CheckBox(text="Mirror", value=True, tooltip="Find mirror images too."),
            "rotate": CheckBox(
                text="Rotate", tooltip="Search at 24 angles. Roundish things do not need it."
            ),
            "colour": CheckBox(text="Colour", value=True, tooltip="Use colour as well as edges."),
            "features": features_box(),
        }
        *switches, features = self.options.values()
        self.run = button("Train and detect", "One box is enough, and five are better.")
        fields = column(
            row(self.shapes, self.draw, label="Examples"), self.label, features, labels=True
        )
        self.widget = column(fields, row(*switches), self.run)

    def _layers(self) -> list[tuple[str, Shapes]]:
        results = [hits.layer for hits in self._session.all_hits]
        return [
            (layer.name, layer)
            for layer in own_layers(self._session.viewer, Shapes)
            if layer not in results and not has_role(layer, PATCH)
        ]


class DiscoverForm:
    """Which stacks or folders to discover from, and how."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.folders: list[Path] = []
        self.images = chooser(self._sources, tooltip="A stack, or a folder of images.")
        self.background = chooser(
            lambda: [(NO_BACKGROUND, NO_BACKGROUND), *self._sources()],
            tooltip="Images in which the patches should not be found.",
        )
        self.images_folder = button("Folder…", "Choose a folder of images.")
        self.background_folder = button("Folder…", "Choose a folder of background images.")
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
            "colour": CheckBox(text="Colour", tooltip="Use colour as well as edges."),
            "features": features_box(),
        }
        self.run = button("Discover", "Find the patches that recur. It takes seconds to minutes.")
        count, method, size, colour, features = self.options.values()
        fields = column(
            row(self.images, self.images_folder, label="Look in"),
            row(self.background, self.background_folder, label="Not in"),
            row(count, method, label="Detectors"),
            row(size, colour, label="Patch size"),
            features,
            labels=True,
        )
        self.widget = column(fields, self.run)

    def choose(self, box: ComboBox, source: Image | Path | None) -> None:
        """Show a stack or a folder in one of the two lists."""
        if isinstance(source, Path) and source not in self.folders:
            self.folders.append(source)
            self.widget.reset_choices()
        box.value = NO_BACKGROUND if source is None else source

    def _sources(self) -> list[tuple[str, Image | Path]]:
        layers = [(layer.name, layer) for layer in image_layers(self._viewer)]
        return [*layers, *((f"{folder.name}/", folder) for folder in self.folders)]


class HitsForm:
    """Running the detectors, and going through their hits."""

    def __init__(self) -> None:
        self.scope = ComboBox(choices=[THIS_SLICE, ALL_SLICES, A_FOLDER])
        self.detect = button("Detect", "Run the selected detectors, or all if none is selected.")
        self.heat = button("Heat map", "Show the score at every place of this slice.")
        self.threshold = FloatSlider(
            value=DEFAULT_THRESHOLD, min=LOWEST_THRESHOLD, max=1, step=0.01, readout=False
        )
        self.level, self.count = Label(), Label()
        self.right = button("Right", "Mark the selected boxes as right.")
        self.wrong = button("Wrong", "Mark the selected boxes as wrong.")
        self.retrain = button("Retrain", "Learn from the examples and the marks, and detect again.")
        self.load = button("Import boxes…", "Read CSV, PASCAL VOC or COCO boxes as a layer.")
        self.save = button("Export boxes…", "Save the hits, or the selected Shapes layer.")
        self.widget = column(
            row(self.detect, self.scope, self.heat),
            row(self.level, self.threshold, self.count),
            row(self.right, self.wrong, self.retrain),
            row(self.load, self.save),
        )
