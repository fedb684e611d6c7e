"""A project's tables, beside the image."""

from napari.components import ViewerModel

from ..results import Results
from .session import Session


def follow_image(viewer: ViewerModel) -> None:
    """Have the results table show the objects of whichever image is on show."""
    session = Session.of(viewer)
    session.plane()
    assert session.stage.view is not None
    Results.of(viewer).follow_view(
        session.stage.view, title=session.name, folder=session.required().folder
    )


def show_summary(viewer: ViewerModel) -> None:
    """Have the results table show a row for each image and class, which opens that image."""
    session = Session.of(viewer)
    project = session.required()
    (results := Results.of(viewer)).show(
        # The column of states says what is left out.
        lambda progress: project.summary(warn=lambda _: None, progress=progress),
        title="Summary",
        visit=lambda row: session.showing(row["file"]),
        name=f"{project.folder.name} summary",
        folder=project.folder,
    )
    sheet = results.sheet

    def refresh(_: str) -> None:
        results.refresh() if results.sheet is sheet else session.changed.disconnect(refresh)

    session.changed.connect(refresh)
