"""The two rows that every panel has under its image: its channels, and the size of a pixel."""

from collections.abc import Callable

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from psygnal import Signal
from qtpy.QtCore import QRegularExpression
from qtpy.QtGui import QRegularExpressionValidator
from qtpy.QtWidgets import QGridLayout

from ..images.units import PIXEL
from ..viewer.images.settings import choose_channels, set_pixel_size
from ..viewer.planes import Plane
from .controls import column, field
from .docks import connect_while_open

UNITS = ("nm", "µm", "mm", "cm")
BOXES_A_ROW = 3


class ImageSettings:
    """Controls for `choose_channels` and `set_pixel_size`. A panel embeds `widget`.

    Parameters
    ----------
    layer
        Returns the panel's image layer, or None. Call `refresh` when that changes.
    pixel_size
        Whether to offer the pixel size, which only measurements need.
    """

    changed = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        layer: Callable[[], ImageLayer | None],
        *,
        pixel_size: bool = True,
    ) -> None:
        self._viewer, self._layer, self._offers_size = viewer, layer, pixel_size
        self._watched: ImageLayer | None = None
        self._seen: tuple = ()
        self.boxes: list[CheckBox] = []
        self._grid = QGridLayout()
        holder: Container = Container(labels=False)
        holder.margins = (0, 0, 0, 0)
        holder.native.layout().addLayout(self._grid)
        self.size = LineEdit(tooltip="The width of a pixel. Empty it to use the file's again.")
        self.size.native.setPlaceholderText("unknown")
        number = QRegularExpression(r"\d*[.,]?\d*")  # with either decimal mark
        self.size.native.setValidator(QRegularExpressionValidator(number))
        self.size.native.editingFinished.connect(self._size_typed)
        self.unit = ComboBox(choices=UNITS, value="µm")
        self.unit.native.activated.connect(self._set_size)
        self._channel_row = field("Channels", holder)
        self._size_row = field("Pixel size", self.size, self.unit)
        self.widget = column(self._channel_row, self._size_row)
        events = (
            viewer.dims.events.point,
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
        )
        connect_while_open(self.widget.native, [(event, self.refresh) for event in events])
        self._follow = connect_while_open(self.widget.native)
        self.refresh()

    def refresh(self, *_: object) -> None:
        """Show the settings of the panel's image."""
        plane = self._plane()
        self._watch(plane and plane.layer)
        image = plane and plane.image
        state = (
            (image.channels, plane.channels, image.pixel_size, image.unit)
            if plane and image
            else ()
        )
        self._channel_row.native.setVisible(bool(image and image.channels[1:]))
        self._size_row.native.setVisible(bool(image) and self._offers_size)
        if state == self._seen or not state:
            return
        names, chosen, size, unit = self._seen = state
        self._show_channels(names, chosen)
        self.size.value = "" if unit == PIXEL else f"{size[1]:.6g}"
        if unit != PIXEL:
            self.unit.choices = list(dict.fromkeys([*UNITS, unit]))
            self.unit.value = unit
        self.changed.emit()

    def _plane(self) -> Plane | None:
        if (layer := self._layer()) is None:
            return None
        try:
            plane = Plane.displayed(self._viewer, layer)
            return plane if plane.image else None
        except ValueError:  # a tool says why, if it is used on this view
            return None

    def _watch(self, layer: ImageLayer | None) -> None:
        if layer is not self._watched:
            self._watched = layer
            names = "metadata", "scale", "units", "data"
            self._follow(() if layer is None else [(layer.events[x], self.refresh) for x in names])

    def _show_channels(self, names: tuple[str, ...], chosen: tuple[str, ...]) -> None:
        if names != tuple(box.name for box in self.boxes):
            for box in self.boxes:
                box.hide()  # or Qt, if it has yet to show the box, shows it as a window
                box.native.setParent(None)
            self.boxes = [CheckBox(name=name) for name in names]
            for number, box in enumerate(self.boxes):
                box.text = box.name.removeprefix("channel ").replace("&", "&&")
                box.tooltip = "The tools see the channels that are ticked."
                box.native.setStyleSheet("QCheckBox { min-width: 1px; }")
                box.native.clicked.connect(self._ticked)
                self._grid.addWidget(box.native, *divmod(number, BOXES_A_ROW))
        for box in self.boxes:
            box.value = box.name in chosen

    def _ticked(self, *_: object) -> None:
        self._seen = ()
        ticked = [number for number, box in enumerate(self.boxes) if box.value]
        choose_channels(self._viewer, ticked or None, self._layer())

    def _size_typed(self) -> None:
        if self.size.native.isModified():
            self._set_size()

    def _set_size(self, *_: object) -> None:
        self._seen = ()
        size = float("0" + self.size.value.replace(",", "."))
        set_pixel_size(self._viewer, size or None, self.unit.value, self._layer())
