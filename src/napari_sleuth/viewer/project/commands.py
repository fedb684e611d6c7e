"""Working through a project, as console lines."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from napari.components import ViewerModel

from ...files import PathLike
from ...progress import Progress
from ...project import Project, open_project
from ...project.catalogue import listed
from ...project.store import data_folder
from ..jobs import Job, Steps, console_line, counted
from ..warming import shapes_compiled
from ..window import on_main_thread
from ..workspace import Workspace
from .session import Session


def last_folder() -> Path | None:
    """Return the folder of the project that was opened last, if it is still there."""
    with suppress(OSError, ValueError):
        if (folder := Path((data_folder("projects") / "last").read_text("utf-8"))).is_dir():
            return folder
    return None


@console_line
def show_project(viewer: ViewerModel, folder: PathLike) -> Job:
    """Open or start the project of a folder, and show the image last worked on. Returns it."""
    workspace, session, compiled = Workspace.of(viewer), Session.of(viewer), shapes_compiled()
    present = session.project
    is_open = present is not None and Path(folder).resolve() in (present.folder, present.path)
    if present is not None and is_open and not present.store.is_current:
        session.close()
        is_open = False

    def work(progress: Progress) -> Project:
        progress("Opening the project", 0, 0)
        history = workspace.history
        project = present if is_open else open_project(folder, history=history, progress=progress)
        assert project is not None
        project.images.refresh(progress)
        compiled.result()
        return project

    def finish(project: Project) -> Steps:
        session.opened.emit() if is_open else session.open(project)
        with suppress(OSError, ValueError):
            (data_folder("projects") / "last").write_text(str(project.folder), "utf-8")
        notes = [*project.images.notes]
        if project.path.parent != project.folder:
            notes.append(f"The folder is read-only, so your work is kept in {project.path}.")
        if project.images.masks and not project.store.has_objects():
            notes.append("There are label images beside the images: Import takes them in.")
        name = project.settings.get("shown")
        name = name if name in project.images else next(iter(project.images), None)
        try:
            if name is not None:
                session.name = ""
                job = session.showing(name)
                yield from job.steps(job.work(lambda *_: None))
        except (OSError, ValueError) as error:
            notes.append(str(error))
        workspace.message(" ".join([f"{counted(len(project.images), 'image')}.", *notes]))
        return project

    return Job(work, finish)


@console_line
def go_to_image(viewer: ViewerModel, image: str | int = 1) -> Job:
    """Show an image of the project: by its name, or so many after the present one.

    The display settings and the mouse tool stay as they are. Returns the image's `Objects`.
    """
    session = Session.of(viewer)
    return session.showing(image if isinstance(image, str) else neighbour(session, image))


def neighbour(session: Session, steps: int, name: str = "") -> str:
    """Return the image that is some steps after another, by default the one on show."""
    names, name = list(session.required().images), name or session.name
    if not 0 <= (at := names.index(name) + steps if name in names else 0) < len(names):
        raise ValueError(f"This is the {'last' if steps > 0 else 'first'} image.")
    return names[at]


@console_line
def run_project(viewer: ViewerModel, everywhere: bool = True) -> Job:
    """Learn from all of the project's examples and corrections, and find the rest: Run on all.

    If not `everywhere`, only the plane on show is searched. Returns the images that were searched.
    """
    session = Session.of(viewer)
    project, name = session.required(), session.name
    places = None if everywhere else [(name, session.plane().position)]
    session.settle()
    call = on_main_thread(viewer)

    def work(warn: Callable[[str], None], progress: Progress) -> tuple[list[str], str]:
        progress("Preparing", 0, 0)
        searched = project.run(places, warn=warn, progress=progress, call=call)
        if not everywhere:
            return (
                searched,
                f"{counted(project.tally(name).counts.total(), 'object')} in this image.",
            )
        doubts = project.doubts(progress).query("reason != ''")
        session.reasons = dict(zip(doubts["image"], doubts["reason"], strict=True))
        done = f"Searched {counted(len(searched), 'image')}." if searched else "All is up to date."
        for worst, reason in islice(session.reasons.items(), 1):
            done += f" Look at the {len(doubts):,} marked, and first at {worst} ({reason})."
        return searched, done

    return _telling(viewer, work).then(lambda _: session.changed.emit(""))


@console_line
def import_to_project(viewer: ViewerModel, source: PathLike | None = None) -> Job:
    """Do `Project.import_objects`, which takes in label images such as Cellpose's masks."""
    importing = partial(Session.of(viewer).required().import_objects, call=on_main_thread(viewer))

    def work(warn: Callable[[str], None], progress: Progress) -> tuple[list[str], str]:
        names = importing(source, warn=warn, progress=progress)
        return names, f"Imported the objects of {listed(names)}."

    return _telling(viewer, work)


@console_line
def export_project(viewer: ViewerModel, path: PathLike, format: str = "csv") -> Job:
    """Do `Project.export` in the background."""
    project = Session.of(viewer).required()

    def work(warn: Callable[[str], None], progress: Progress) -> tuple[Path, str]:
        project.export(path, format, warn=warn, progress=progress)
        return Path(path), f"Saved {Path(path).name}."

    return _telling(viewer, work)


def _telling(viewer: ViewerModel, work: Callable[..., tuple[object, str]]) -> Job:
    """Return a job for work that returns an outcome and a message, and may warn of more."""
    notes: list[str] = []

    def finish(result: tuple[object, str]) -> object:
        Workspace.of(viewer).message(" ".join([result[1], *notes]))
        return result[0]

    return Job(partial(work, notes.append), finish)
