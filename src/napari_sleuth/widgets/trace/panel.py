"""The Trace panel."""

from dataclasses import asdict

import napari
from napari.layers import Image, Shapes
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from ...viewer.layers import default_image, own_layers, unwrap
from ...viewer.objects.targets import default_target
from ...viewer.objects.views import known_view
from ...viewer.review.tool import ReviewTool
from ...viewer.tools import Tools
from ...viewer.workspace import Workspace
from ..controls import SPACING
from ..docks import connect_while_open, follow_layers, furnish, show_messages
from ..jobs import JobRunner
from ..recovery import KeptWork
from ..review import ReviewControls
from ..tools import ToolButtons
from .actions import OutlineActions
from .costs import CostView
from .form import NEW_LAYER, TraceForm

IDLE_HINT = (
    "Press <b>Trace</b> and click around an object or two. "
    "<b>Outline the rest</b> then finds the others, and <b>Measure</b> lists them."
)


class TracePanel(QWidget):
    """Traces, finds, corrects and measures the objects of one image."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer = unwrap(napari_viewer)
        self._tools = Workspace.of(viewer).part(Tools)
        self.jobs = JobRunner()
        self.costs = CostView()
        self.form = TraceForm(viewer)
        self.form.details.append(self.costs.switch)
        self.switches = ToolButtons(
            viewer, self.jobs, lambda: (self.form.image.value, self.target), IDLE_HINT
        )
        self.more = QCheckBox("Show all settings")
        self.more.toggled.connect(self.form.details.native.setVisible)
        self.outline_actions = OutlineActions(self)
        self.review = ReviewControls(viewer, self.jobs)
        self.kept = KeptWork(viewer, self.jobs)
        self._lay_out()

        self.form.image.changed.connect(self._on_image)
        self.form.target.changed.connect(self._on_target)
        self.form.settings["feature"].changed.connect(self._on_feature)
        for widget in self.form.settings.values():
            widget.changed.connect(self._on_settings)
        follow_layers(self, viewer, self._on_layers)
        show_messages(self, viewer, self.jobs)
        links = [
            (self._tools.changed, self._on_tool),
            (viewer.layers.selection.events.active, self._on_layers),
        ]
        connect_while_open(self, links)
        self._on_layers()
        self._on_tool()

    @property
    def target(self) -> Shapes | None:
        """The chosen Shapes layer."""
        return None if self.form.target.value == NEW_LAYER else self.form.target.value

    def review_layer(self, layer: Shapes) -> None:
        """Turn the review tool on, so that the next click corrects what was just found."""
        if layer in self.viewer.layers and self.isVisible():
            self._tools.start(ReviewTool, self.form.image.value, layer)

    def hideEvent(self, event: QHideEvent) -> None:
        self.switches.on_hide(event)
        super().hideEvent(event)

    def _lay_out(self) -> None:
        layout = QVBoxLayout(body := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.kept.widget.native)
        actions = self.outline_actions
        for part in (self.form.basics, self.switches.row, actions.finding, self.review.widget):
            layout.addWidget(part.native)
        for widget in (actions.results.native, self.switches.hints, self.more):
            layout.addWidget(widget)
        layout.addWidget(self.form.details.native)
        self.form.details.native.hide()
        layout.addStretch()
        furnish(self, body, self.costs.jobs, self.jobs)

    def _on_layers(self, *_: object) -> None:
        """Follow the image and the shapes that are selected, and else those on top."""
        self._choose(None, None)
        if self._tools.current is not None or not own_layers(self.viewer, Image):
            return
        active = self.viewer.layers.selection.active
        view = known_view(active) if isinstance(active, Shapes) else None
        image = default_image(self.viewer)
        if view is not None and view.grid.home and view.grid.layer in self.viewer.layers:
            image = view.grid.layer
        self._choose(image, default_target(self.viewer, image) or NEW_LAYER)

    def _choose(self, image: Image | None, target: object) -> None:
        form = self.form
        with form.image.changed.blocked(), form.target.changed.blocked():
            form.basics.reset_choices()
            for box, value in ((form.image, image), (form.target, target)):
                if any(value is choice for choice in box.choices):
                    box.value = value
        image, view = form.image.value, self.target and known_view(self.target)
        self.outline_actions.show_for(image)
        self.review.show(view.objects if view else None)
        form.channels.refresh()

    def _on_image(self) -> None:
        self._tools.stop()
        if (image := self.form.image.value) is not None:
            self._choose(image, default_target(self.viewer, image) or NEW_LAYER)

    def _on_target(self) -> None:
        self._choose(None, None)
        if (tool := self._tools.current) is not None:
            layers = self.form.image.value, self.target
            self.jobs.attempt(lambda: self._tools.start(type(tool), *layers))

    def _on_feature(self, feature: str) -> None:
        """A vessel or a neurite has two ends. A click on the first anchor still closes a ridge."""
        self.form.settings["closed"].value = feature == "edge"

    def _on_settings(self) -> None:
        # The paper has no ridge costs.
        costs = self.form.settings["costs"]
        costs.enabled = self.form.settings["feature"].value == "edge"
        if not costs.enabled:
            costs.value = "adaptive"
        self._tools.configure(**asdict(self.form.read()))

    def _on_tool(self) -> None:
        for name, value in asdict(self._tools.settings).items():
            with self.form.settings[name].changed.blocked():
                self.form.settings[name].value = value
        if (tool := self._tools.current) is not None:
            self._choose(tool.image, tool.target)
            self.costs.follow(tool)
