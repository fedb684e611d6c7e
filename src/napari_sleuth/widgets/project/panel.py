"""The Project panel."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QHideEvent, QResizeEvent
from qtpy.QtWidgets import QLabel, QMenu, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from ...files import cache_folder
from ...project.results import EXPORTS
from ...samples.nuclei import write_nuclei
from ...viewer.jobs import Job
from ...viewer.layers import unwrap
from ...viewer.project import commands
from ...viewer.project.guide import next_step
from ...viewer.project.session import Session
from ...viewer.project.tables import follow_image, show_summary
from ...viewer.review.tool import ReviewTool
from ...viewer.tools import Tools
from ...viewer.trace.editing import EditTool
from ...viewer.trace.tracing import TraceTool
from ...viewer.workspace import Workspace
from ..channels import ImageSettings
from ..controls import BUSY, SPACING, button, column, row
from ..dialogs import ask_folder, ask_where
from ..docks import connect_while_open, furnish, show_messages
from ..gallery import SELECTED, plain_tooltip
from ..jobs import JobRunner, call_when_destroyed
from ..recovery import KeptWork
from ..results import open_results
from ..review import ReviewControls
from ..tools import ToolButtons
from .listing import ImageList

NEXT = f"QPushButton {{ font-weight: bold; color: white; background-color: {SELECTED}; }}"
OTHER_LINES = 34  # the height of all but the list
SETTLE_MS, SAVE_LOOKS_MS = 50, 500


class ProjectPanel(QWidget):
    """Takes a folder of images to one table."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer = unwrap(napari_viewer)
        self.session, self._tools = Session.of(viewer), Workspace.of(viewer).part(Tools)
        # The user goes from image to image while a long job runs.
        self.jobs, self.moves = JobRunner(), JobRunner()
        self.images, self.advice = ImageList(), QLabel(wordWrap=True)
        self.switches = ToolButtons(viewer, self.moves, self._layers)
        self.review = ReviewControls(viewer, self.moves)
        self.settings = ImageSettings(viewer, lambda: next(iter(self.session.stage.images), None))
        self.kept = KeptWork(viewer, self.moves)
        self._lay_out(self._make_buttons())

        self._settle = _timer(self, SETTLE_MS, self._advise)
        self._looks = _timer(self, SAVE_LOOKS_MS, self._save_looks)
        self.images.chosen.connect(lambda name: self.moves.attempt(partial(self.go, name)))
        self.jobs.busy_changed.connect(self._advise)
        show_messages(self, viewer, self.moves)
        links = [
            (self.session.opened, self._on_opened),
            (self.session.shown, self._on_shown),
            (self.session.changed, self._on_changed),
            (self.session.looks_changed, self._on_looks),
        ]
        connect_while_open(self, links)
        self._bind_keys()
        self._on_opened()

    def open(self, folder: Path | None) -> None:
        """Open a folder's project."""
        if folder is not None:
            self._start(commands.show_project.job(self.viewer, folder).then(self._begin))

    def go(self, image: str | int) -> None:
        """Show an image: by name, or some steps from the last one that was asked for."""
        if isinstance(image, int):
            image = commands.neighbour(self.session, image, self.images.current)
        self.images.highlight(image)
        self.moves.start(*commands.go_to_image.job(self.viewer, image))

    def approve(self) -> None:
        """Mark the image as reviewed, and go to the next that needs a look."""
        project, name = self.session.required(), self.session.name
        self.session.plane()
        project.mark_reviewed(name)
        names = list(project.images)
        at = names.index(name)
        for other in (*self.session.reasons, *names[at:], *names[:at]):
            if project.tally(other).state != "reviewed":
                self.go(other)
                return
        self.moves.say("Every image is reviewed.")

    def export(self, format: str) -> None:
        """Ask where, and export the project."""
        project, (title, suffix, is_folder) = self.session.required(), EXPORTS[format]
        name = f"{project.folder.name} {'objects' if format == 'csv' else format}"
        kinds = {"New folder (*)": ""} if is_folder else {f"{title} (*{suffix})": suffix}
        if path := ask_where(self, f"Export: {title}", name, kinds, project.folder):
            self._start(commands.export_project.job(self.viewer, path, format))

    def resizeEvent(self, event: QResizeEvent) -> None:
        # What comes and goes is at the bottom, so that no button moves under the cursor.
        line = self.advice.fontMetrics().lineSpacing()
        self.advice.setMinimumHeight(2 * line + SPACING)
        self.images.setFixedHeight(max(self.height() - OTHER_LINES * line, 5 * line))
        super().resizeEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self._save_looks()
        self.switches.on_hide(event)
        super().hideEvent(event)

    def _make_buttons(self) -> dict:
        actions: dict[str, tuple[str, str, Callable[[], object]]] = {
            "open": ("Open a folder…", "Start or reopen its project.", self._ask_folder),
            "last": ("", "", lambda: self.open(commands.last_folder())),
            "sample": ("Try the sample", "20 generated images of nuclei.", self._open_sample),
            "folder": ("", "Open another, look for new files, or import.", lambda: None),
            "previous": ("◀", "The previous image (Shift+N, or Page Up).", partial(self.go, -1)),
            "next": ("▶", "The next image (N, or Page Down).", partial(self.go, 1)),
            "approve": ("Looks right", "Mark it reviewed, and go to the next (Y).", self.approve),
            "box": ("Box", "Drag a box round each example. They are counted only.", self._box),
            "rest": (
                "Outline the rest",
                "Learn, and search this plane.",
                partial(self._run, False),
            ),
            "run": ("Run on all", "Learn, and search all that is not reviewed.", self._run),
            "table": ("Table", "Measurements, beside the image.", lambda: None),
            "export": ("Export CSV…", "A row for each object.", partial(self.export, "csv")),
            "formats": ("More", "Export in another format.", lambda: None),
        }
        widgets = {name: button(*action, self.moves) for name, action in actions.items()}
        self.buttons: dict[str, QPushButton] = {name: x.native for name, x in widgets.items()}
        self.buttons["trace"] = self.switches.buttons[TraceTool]
        self.buttons["review"] = self.switches.buttons[ReviewTool]
        for name in ("folder", "last"):
            self.buttons[name].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.switches.buttons[EditTool].setText("Edit")
        self._menu(
            "folder",
            {
                "Open another folder…": self._ask_folder,
                "Look for new files": lambda: self.open(self.session.required().folder),
                "Import masks or outlines…": self._import,
                "Close the project": self._close,
            },
        )
        tables = {"Objects of this image": follow_image, "Summary of each image": show_summary}
        self._menu("table", {text: partial(self._table, show) for text, show in tables.items()})
        self._menu("formats", {f"{x.title}…": partial(self.export, k) for k, x in EXPORTS.items()})
        return widgets

    def _menu(self, name: str, entries: dict[str, Callable[[], object]]) -> None:
        self.buttons[name].setMenu(menu := QMenu(self))
        for text, action in entries.items():
            menu.addAction(text).triggered.connect(lambda _=False, x=action: self.moves.attempt(x))

    def _lay_out(self, widgets: dict) -> None:
        def pick(*names: str) -> list:
            return [widgets[name] for name in names]

        self.switches.row.insert(1, widgets["box"])
        top = row(*pick("folder", "previous", "next", "approve")).native
        top.layout().setStretch(0, 1)
        self._welcome = column(*pick("open", "last", "sample"), self.kept.widget).native
        self._work = _stack(
            top,
            self.images,
            self.settings.widget.native,
            self.switches.row.native,
            row(*pick("rest", "run")).native,
            row(*pick("table", "export", "formats")).native,
            self.review.widget.native,
            self.switches.hints,
        )
        self.advice.setTextFormat(Qt.TextFormat.PlainText)
        self.advice.setStyleSheet("QLabel { font-weight: bold; }")
        self.advice.setAlignment(Qt.AlignmentFlag.AlignTop)
        body = _stack(self.advice, self._welcome, self._work)
        body.layout().addStretch(1)
        furnish(self, body, self.jobs, self.moves)

    def _bind_keys(self) -> None:
        keys = {"N": "next", "PageDown": "next", "Shift-N": "previous", "PageUp": "previous"}
        releases: list[Callable[[], None]] = []
        for key, name in (keys | {"Y": "approve"}).items():
            self.viewer.bind_key(key, lambda _, x=self.buttons[name]: x.click(), overwrite=True)
            releases.append(partial(self.viewer.bind_key, key, None, overwrite=True))
        call_when_destroyed(self, [*releases, self.session.release])

    def _layers(self) -> tuple:
        return self.session.plane().layer, self.session.stage.view and self.session.stage.view.layer

    def _start(self, job: Job) -> None:
        if self.jobs.busy:
            raise ValueError(BUSY)
        self.jobs.start(*job)

    def _ask_folder(self) -> None:
        last = commands.last_folder()
        self.open(ask_folder(self, "Open a folder of images", last and last.parent))

    def _open_sample(self) -> None:
        folder = cache_folder() / "sample nuclei"
        self._start(Job(lambda _: write_nuclei(folder), lambda _: self.open(folder)))

    def _close(self) -> None:
        self.jobs.cancel()
        self.session.close()

    def _import(self) -> None:
        if folder := ask_folder(self, "The folder of the masks", self.session.required().folder):
            self._start(commands.import_to_project.job(self.viewer, folder))

    def _begin(self, _: object) -> None:
        """Turn on the tool that the next click is for."""
        with suppress(ValueError):  # no image could be shown, and the message says why
            if next_step(self.session.project, self.session.table).action in ("trace", "rest"):
                self._tools.start(TraceTool, *self._layers())
            else:
                self.session.review()

    def _box(self) -> None:
        layer = self._layers()[1]
        self._tools.stop()
        self.viewer.layers.selection.active, layer.mode = layer, "add_rectangle"

    def _run(self, everywhere: bool = True) -> None:
        self._start(commands.run_project.job(self.viewer, everywhere).then(self._on_run))

    def _on_run(self, _: object) -> None:
        with suppress(ValueError):
            self.session.review()

    def _table(self, show: Callable[[napari.Viewer], None]) -> None:
        show(self.viewer)
        open_results(self.viewer)

    def _on_opened(self) -> None:
        project = self.session.project
        self._welcome.setVisible(project is None)
        self.buttons["last"].setVisible((last := commands.last_folder()) is not None)
        self.buttons["last"].setText(f"Go on with {last and last.name}".replace("&", "&&"))
        self.buttons["last"].setToolTip(plain_tooltip(str(last)))
        self._work.setVisible(project is not None)
        self.buttons["folder"].setText(project.folder.name.replace("&", "&&") if project else "")
        self.images.show_project(project)
        self._on_shown()

    def _on_shown(self) -> None:
        self.images.highlight(self.session.name)
        self.review.show(self.session.table)
        self.settings.refresh()
        self._advise()

    def _on_changed(self, name: str) -> None:
        self.images.reasons = self.session.reasons
        self.images.recount(name)
        self._settle.start()

    def _on_looks(self) -> None:
        self._looks.start()

    def _save_looks(self) -> None:
        if self.session.project is not None:
            self.session.save_looks()

    def _advise(self, *_: object) -> None:
        with suppress(OSError, ValueError):  # the action that is advised says what is wrong
            step = next_step(self.session.project, self.session.table)
            self.advice.setText(step.advice)
            for name in ("open", "trace", "rest", "run", "export"):
                style = NEXT * (name == step.action and not self.jobs.busy)
                if self.buttons[name].styleSheet() != style:
                    self.buttons[name].setStyleSheet(style)


def _timer(parent: QWidget, interval: int, slot: Callable[[], None]) -> QTimer:
    timer = QTimer(parent, singleShot=True, interval=interval)
    timer.timeout.connect(slot)
    return timer


def _stack(*widgets: QWidget) -> QWidget:
    layout = QVBoxLayout(holder := QWidget())
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return holder
