"""The commands that run and export a project."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..progress import Progress
from .commands import Scheduler, app
from .running import job, say

Folder = Annotated[Path, Argument(exists=True, help="The project's folder of images.")]
MOST_DOUBTS = 5


@app.command()
def run(
    folder: Folder,
    use: Annotated[
        Path | None, Option(exists=True, help="A .finder or .detectors file to search with.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the objects in all of a project's images, as Run on all does.

    It learns from the project's outlines, boxes and corrections, and changes none of them. If it is
    interrupted, it goes on from there the next time.

    \b
    Examples:
      napari-sleuth run plate
      napari-sleuth run plate --use nuclei.finder
    """
    from ..finder import load_finder
    from ..patches import load_detectors

    with job(scheduler=scheduler) as progress, opened(folder, progress) as project:
        project.store.claim()
        if use is not None:
            project.use((load_detectors if use.suffix == ".detectors" else load_finder)(use))
        searched = project.run(warn=say, progress=progress)
        doubts = project.doubts(progress).query("reason != ''")
    say(f"Searched {len(searched):,} of {len(project.images):,} images.")
    for name, _, reason in doubts.head(MOST_DOUBTS).itertuples(index=False):
        say(f"Look at {name}: {reason}.")


@app.command()
def export(
    folder: Folder,
    output: Annotated[
        Path, Option("--output", "-o", help="A file or, for some formats, a folder.")
    ],
    format: Annotated[
        str | None,
        Option(
            help="A table: csv, summary, wholes or profiles. Or coco. Or a folder: labels, "
            "geojson, imagej, yolo, yolo-boxes, voc or ctc. By default it follows the suffix."
        ),
    ] = None,
) -> None:
    """Write a project's accepted objects, with a note of the settings and examples behind them.

    \b
    Examples:
      napari-sleuth export plate -o nuclei.csv
      napari-sleuth export plate -o counts.csv --format summary
      napari-sleuth export films -o results --format ctc
    """
    from ..project.results import EXPORTS

    format = format or {".csv": "csv", ".json": "coco"}.get(output.suffix.lower())
    if format not in EXPORTS:
        raise typer.BadParameter(f"Choose one of {', '.join(EXPORTS)}.", param_hint="--format")
    checked = None if EXPORTS[format].folder and output.is_dir() else output
    with job(checked) as progress, opened(folder, progress, new=False) as project:
        project.export(output, format, warn=say, progress=progress)
    say(f"Saved {output}.")


def opened(folder: Path, progress: Progress, new: bool = True) -> Any:
    """Open a project, and tell of the files that it passes over."""
    from ..project import open_project

    project = open_project(folder, create=new, progress=progress)
    project.images.refresh(progress)
    for note in project.images.notes:
        say(note)
    return project
