"""The commands that train a finder, and apply it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Option

from ..progress import Progress
from .commands import Channel, Scheduler, app
from .running import job, say

Images = Annotated[Path, Argument(exists=True, help="A folder of images, or one image or slide.")]


@app.command()
def train_finder(
    outlines: Annotated[
        Path,
        Argument(
            exists=True,
            help="GeoJSON, ROI sets or label images: one file, or a folder with a file named like "
            "each image. Or one COCO file.",
        ),
    ],
    images: Images,
    output: Annotated[Path, Option("--output", "-o", help="The .finder file to write.")],
    channel: Channel = None,
    start: Annotated[Path | None, Option(exists=True, help="A finder to go on from.")] = None,
) -> None:
    """Train a finder from saved outlines or masks. A few objects are enough.

    \b
    Examples:
      napari-sleuth train-finder A01.geojson plate/A01.tif -o nuclei.finder
      napari-sleuth train-finder masks plate --channel DAPI -o nuclei.finder
    """
    from ..finder import load_finder
    from ..project.importing import object_files
    from ..project.learning import Learned, Lesson, learn
    from ..project.running import by_plane

    with job(output) as progress, _scratch(images, progress) as project:
        if output.suffix != ".finder" and output.exists():
            raise FileExistsError(f"{output} exists, and is not a finder. Choose another name.")
        marks = {
            (name, plane): own
            for name, objects in object_files(project, outlines, say, progress)
            for plane, own in by_plane(x for x in objects if x.closed).items()
        }
        if not marks:
            raise ValueError(f"{outlines} has no closed outline of any image in {images}.")
        last = Learned.of(load_finder(start)) if start else None
        learn(Lesson("finder", marks, channel), project.images, last, say, progress).model.save(
            output
        )
    say(f"Learned from {sum(map(len, marks.values())):,} outlines. Saved {output}.")


@app.command()
def find(
    finder: Annotated[Path, Argument(exists=True, help="A file from train-finder, or a panel.")],
    images: Images,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    threshold: Annotated[float, Option(min=0.2, max=1, help="The lowest score kept.")] = 0.5,
    channel: Channel = None,
    pixel_size: Annotated[float | None, Option(help="In µm, in place of the files'.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Find and outline objects in every plane of some images, and link those of stacks and films.

    It writes objects.csv, summary.csv, the folders outlines and masks and, for stacks and films,
    wholes.csv.

    \b
    Examples:
      napari-sleuth find nuclei.finder plate -o results
      napari-sleuth find nuclei.finder slide.ome.zarr -o results --threshold 0.7
    """
    from ..finder import load_finder
    from ..formats.folders import check_folder
    from ..objects import Thresholds
    from ..project.results import EXPORTS, Results
    from ..project.running import is_linkable

    folders = {"outlines": "geojson", "masks": "labels"}
    checked = output / "objects.csv" if output.exists() else output
    with job(checked, scheduler=scheduler) as progress, _scratch(images, progress) as project:
        for name, format in folders.items():
            check_folder(output / name, f"*{EXPORTS[format].suffix}")
        project.use(load_finder(finder))
        project.thresholds, project.channels = Thresholds(threshold), channel
        project.set_pixel_size(pixel_size)
        searched = project.run(warn=say, progress=progress)
        exports = {"objects.csv": "csv", "summary.csv": "summary", **folders}
        if any(is_linkable(project.images[name]) for name in searched):
            exports["wholes.csv"] = "wholes"
        output.mkdir(exist_ok=True)
        results = Results(project, say, progress)
        for name, format in exports.items():
            results.export(output / name, format)
        count = sum(project.tally(name).counts.total() for name in searched)
    say(f"Found {count:,} outlines in {len(searched):,} images. Saved {output}.")


@contextmanager
def _scratch(images: Path, progress: Progress) -> Iterator[Any]:
    """Yield a project that leaves nothing behind. It holds the objects on disk, however many."""
    from ..objects import History
    from ..project import Project
    from ..project.store import Store

    with (
        TemporaryDirectory() as folder,
        Project(images.resolve(), Store(Path(folder, "scratch")), History()) as project,
    ):
        project.images.refresh(progress)
        for note in project.images.notes:
            say(note)
        yield project
