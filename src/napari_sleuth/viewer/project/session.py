"""The project that is open in a viewer, and which of its images is on show."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from napari.components import ViewerModel
from psygnal import Signal

from ...images import Image
from ...objects import Objects
from ...patches import Detectors
from ...progress import Progress
from ...project import Project
from ..detect.session import Detection
from ..finding.model import Finding
from ..images.display import Display, prepare
from ..images.reading import PIXEL_SIZE
from ..images.settings import choose_channels, chosen_channels, set_pixel_size
from ..jobs import Job, Steps
from ..layers import default_image
from ..objects.classes import Classes
from ..planes import Plane, image_of
from ..results import Results
from ..review.tool import ReviewTool
from ..showing import look_at
from ..tools import Tools
from ..trace.editing import EditTool
from ..trace.tool import MouseTool
from ..window import drawing_meanwhile
from ..workspace import Workspace
from .stage import LOOKS, Stage

OBJECT_SHARE = 0.25  # of the canvas, for an object that is visited


class Session:
    """A viewer's project. The viewer's history, classes and finder are then the project's.

    Attributes
    ----------
    project, name
        The project, or None; and the image on show, or "".
    reasons
        Why the last Run on all found that some images need a look, the worst first.
    """

    opened = Signal()
    shown = Signal()
    changed = Signal(str)
    """With the name of the image whose count or state may have changed, or "" for any."""
    looks_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._links = workspace, ExitStack()
        self._classes, self._tools = workspace.part(Classes), workspace.part(Tools)
        self._detection = workspace.part(Detection)
        self.project: Project | None = None
        self.name, self.stage = "", Stage()
        self.reasons: dict[str, str] = {}
        self._replayed: set[str] = set()
        self._applying = False

    @staticmethod
    def of(viewer: ViewerModel) -> Session:
        """Return the session of a viewer."""
        return Workspace.of(viewer).part(Session)

    @property
    def table(self) -> Objects | None:
        """The objects of the image on show."""
        return None if self.stage.view is None else self.stage.view.objects

    def required(self) -> Project:
        """Return the project, or raise an error if there is none."""
        if self.project is None:
            raise ValueError("No project is open. Open a folder of images first.")
        return self.project

    def plane(self) -> Plane:
        """Return the plane on show."""
        self.required()
        if not self.stage.is_whole(self._workspace.viewer):
            raise ValueError("No image of the project is on show. Click one in the list.")
        return Plane.displayed(self._workspace.viewer, self.stage.images[0])

    def open(self, project: Project) -> None:
        """Take a project, which has the viewer's history, in place of the present one."""
        project.store.claim()
        self.close()
        self.project = project
        self.stage.looks = dict(project.settings.get("looks", {}))
        for signal, slot in (
            (project.image_changed, self._on_image),
            (project.settings_changed, self._on_setting),
            (self._classes.changed, self._on_classes),
            (self._classes.renamed, self._on_renamed),
            (self._workspace.history.changed, self._on_history),
            (self._workspace.viewer.layers.events.removed, self._on_removed),
            (self._tools.changed, self._on_tool),
            (self._detection.adopted, self._on_detectors),
        ):
            signal.connect(slot)
            self._links.callback(signal.disconnect, slot)
        for key in ("classes", "learned"):
            self._on_setting(key)
        self.opened.emit()

    def close(self) -> None:
        """Put the project away, so that another window can open it."""
        if self.project is None:
            return
        self.settle()
        self.save_looks()
        self._links.close()
        self.stage.clear(self._workspace.viewer)
        self._workspace.history.clear()
        self._workspace.part(Finding).finder = self._detection.shared = None
        self.project.close()
        self.project, self.name, self.reasons = None, "", {}
        self.opened.emit()

    def release(self) -> None:
        """Let another window open the project, until this one shows its next image."""
        if self.project is not None:
            self.save_looks()
            self.project.store.release()

    def showing(self, name: str, id: int | None = None) -> Job:
        """Return the job that shows an image, and selects and visits an object of it."""
        project = self.required()
        if name not in project.images and name not in project.images.missing:
            raise ValueError(f"The project has no image {name!r}.")
        is_shown = name == self.name and self.stage.is_whole(self._workspace.viewer)

        def work(progress: Progress) -> tuple[Display | None, Objects]:
            progress(f"Opening {name}", 0, 0)
            display = None if is_shown else prepare(project.images.as_filed(name))
            return display, project.objects[name]

        def finish(result: tuple[Display | None, Objects]) -> Steps:
            display, table = result
            if project is self.project and display is not None:
                yield from self._show(name, display, table)
            if project is self.project and id is not None and id in table:
                self.visit(id)
            return table

        return Job(work, finish)

    def show(self, name: str, id: int | None = None) -> None:
        """Do `showing` at once."""
        self.showing(name, id).run()

    def visit(self, id: int) -> None:
        """Select an object of the image on show, and bring it into view."""
        assert self.table is not None
        each, plane = self.table[id], self.plane()
        self.table.selected = {id}
        corners = plane.at(each.plane).to_data(each.geometry.bounds)
        look_at(self._workspace.viewer, plane.layer, corners, OBJECT_SHARE)

    def review(self) -> None:
        """Turn the review tool on."""
        assert self.stage.view is not None
        self._tools.start(ReviewTool, self.stage.images[0], self.stage.view.layer)

    def save_looks(self) -> None:
        """Keep the display settings, and which image is on show, for the next time."""
        project, values = self.required(), {"looks": self.stage.note_looks(), "shown": self.name}
        # Looking at images needs no room on the disk.
        with suppress(OSError, ValueError):
            for key, value in values.items():
                if json.dumps(value) != json.dumps(project.settings.get(key)):
                    project.set_setting(key, value)

    def _show(self, name: str, display: Display, table: Objects) -> Steps:
        self.required().store.claim()
        viewer, stage, results = self._workspace.viewer, self.stage, self._workspace.part(Results)
        is_followed = self.table is not None and results.objects is self.table
        tool, before = self._tools.current, stage.images
        stays = tool is not None and tool.view is stage.view and stage.takes(viewer, display)
        stopped = None if stays else self.settle()
        with tool.carried_over() if tool and stays else nullcontext(), self._quietly():
            view = stage.show(viewer, display, table)
        self.name, self._detection.shared = name, view
        for layer in stage.images if stage.images is not before else ():
            layer.events.metadata.connect(self._on_metadata)
            for look in LOOKS:
                layer.events[look].connect(self._on_look)
        self._apply_settings()
        self.looks_changed.emit()
        self.shown.emit()
        if is_followed:
            results.follow_view(view, title=name, folder=self.required().folder)
        if stopped is not None:
            with suppress(ValueError):  # the tool cannot work on this view of it
                self._tools.start(stopped, stage.images[0], view.layer)
        self._on_tool()
        yield from view.drawing()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Change the layers, without taking that for the user's doing."""
        applying, self._applying = self._applying, True
        try:
            yield
        finally:
            self._applying = applying

    def settle(self) -> type[MouseTool] | None:
        """Stop the tool that works on the project, so that what it has begun goes to its image."""
        tool = self._tools.current
        if tool is None or tool.view is not self.stage.view:
            return None
        tool.stop()
        tool.wait()
        return type(tool)

    def _apply_settings(self) -> None:
        project, viewer = self.required(), self._workspace.viewer
        if not self.stage.is_whole(viewer):
            return
        layer = self.stage.images[0]
        with self._quietly():
            image = image_of(viewer, layer)
            chosen = [x for x in project.channels or () if x in image.channels] or image.channels
            if self._chosen(image) != list(chosen):
                choose_channels(viewer, chosen, layer)
            size = project.images.given_size(project.images.as_filed(self.name))
            if size or layer.metadata.get(PIXEL_SIZE):
                step, unit = size or (None, "")
                set_pixel_size(viewer, step, unit, layer)

    def _chosen(self, image: Image) -> list[str]:
        return [image.channels[n] for n in chosen_channels(self.stage.images[0], image)]

    def _on_metadata(self, event: Any) -> None:
        """Take the channels and the pixel size that the user has given the image for them all."""
        if self._applying or self.project is None or event.source not in self.stage.images[:1]:
            return
        project, image = self.project, self.project.images.as_filed(self.name)
        chosen, size = self._chosen(image), event.source.metadata.get(PIXEL_SIZE)
        given = project.images.given_size(image)
        if json.dumps(size) != json.dumps(given):
            step, unit = size or (None, "")
            project.set_pixel_size(step, unit, like=self.name)
        else:
            project.channels = None if chosen == list(image.channels) else chosen

    def _on_removed(self, _: object) -> None:
        """A window that closes says so only by removing its layers."""
        layers = self._workspace.viewer.layers
        if not (self._applying or any(layer in layers for layer in self.stage.layers)):
            self.release()

    def _on_detectors(self, bank: Detectors) -> None:
        """What Detect learns on the project's image is the project's."""
        viewer = self._workspace.viewer
        if self.stage.is_whole(viewer) and default_image(viewer) in self.stage.images:
            self.required().use(bank)

    def _on_tool(self) -> None:
        if isinstance(tool := self._tools.current, EditTool) and tool.view is self.stage.view:
            self.stage.make_editable()

    def _on_look(self, _: object) -> None:
        self.looks_changed.emit()

    def _on_image(self, name: str) -> None:
        if self._workspace.history.replaying:
            self._replayed.add(name)
        self.changed.emit(name)

    def _on_history(self) -> None:
        """Nothing is undone unseen."""
        names, self._replayed = self._replayed, set()
        if (
            len(names) == 1
            and (name := names.pop()) != self.name
            and name in self.required().images
        ):
            self.show(name)

    def _on_classes(self) -> None:
        if (project := self.required()).classes != self._classes.names:
            project.set_setting("classes", self._classes.names)

    def _on_renamed(self, old: str, new: str) -> None:
        with drawing_meanwhile(self._workspace.viewer) as progress:
            self.required().rename_class(old, new, progress)

    def _on_setting(self, key: str) -> None:
        project = self.required()
        if key == "classes":
            self._classes.names = project.classes
        elif key == "learned":
            models = {tool: learned.model for tool, learned in project.learned.items()}
            self._workspace.part(Finding).finder = models.get("finder")
            self._detection.restore(models.get("detector"))
        elif key in ("channels", "pixel sizes"):
            self._apply_settings()
        if key not in ("looks", "shown"):
            self.changed.emit("")
