"""The commands. Each imports its engine when it runs, so that --help answers at once."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .running import emit, job, say, table_path

app = typer.Typer(
    help="Find objects and similar images in folders and slides.\n\n"
    "Exit codes: 0 done, 1 bad input, 2 wrong usage, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Output = Annotated[
    Path | None,
    Option("--output", "-o", callback=table_path, help="A .csv or .json file, not the terminal."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, not CSV.")]
Report = Annotated[Path | None, Option(help="Also write a self-contained HTML page.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask cluster to do the work.")]
Bank = Annotated[Path, Option("--output", "-o", help="The .detectors file to write.")]
Channel = Annotated[
    list[str] | None, Option(help="A channel's name, or its number from 1. Repeatable.")
]
Features = Annotated[
    Literal["hog", "dinov2"], Option(help='dinov2 is slower, and needs the "deep" extra.')
]


@app.command()
def index(
    images: Annotated[Path, Argument(exists=True, help="A folder, an OME-Zarr or a tiled TIFF.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the index, not the cache.")
    ] = None,
    features: Annotated[str, Option(help="Separated by commas.")] = "bow,vlad,gist,hsv",
    tile: Annotated[int, Option(help="The side of a slide's tiles, in pixels.")] = 512,
    channel: Channel = None,
    scheduler: Scheduler = None,
) -> None:
    """Index a folder or the tiles of a slide, or update its index. Prints where the index is.

    \b
    Examples:
      napari-sleuth index photos
      napari-sleuth index slide.ome.zarr --tile 256 -o slide.index
    """
    from ..images import as_image
    from ..images.readers.zarr import is_zarr
    from ..retrieval import build_index
    from ..retrieval.collection import from_tiles

    with job(scheduler=scheduler) as progress:
        source: Any = images
        if images.is_file() or is_zarr(images):
            name, image = str(images.resolve()), as_image(images)
            source, channel = from_tiles(name, image, tile, channel or None, progress), None
        names = [name.strip().lower() for name in features.split(",")]
        built = build_index(source, names, output, channels=channel or None, progress=progress)
    for path, cause in built.skipped.items():
        say(f"Skipped {path}: {cause}")
    say(f"Indexed {len(built):,} images.")
    typer.echo(built.path)


@app.command()
def search(
    index: Annotated[Path, Argument(exists=True, help="An index, or the folder that it is of.")],
    queries: Annotated[list[str], Argument(help="Image files, or the names of indexed items.")],
    limit: Annotated[int, Option("--limit", "-n", min=1, help="Results for each query.")] = 20,
    rerank: Annotated[bool, Option(help="Re-rank by fusion and diffusion.")] = True,
    published: Annotated[
        int | None,
        Option(min=2, metavar="K", help="Re-rank as Yang, Matei and Davis do, with K neighbours."),
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """List the indexed images that are most like each query.

    \b
    Examples:
      napari-sleuth search photos tower.jpg
      napari-sleuth search photos a.jpg b.jpg -n 5 -o results.csv --report results.html
    """
    import pandas as pd

    from ..retrieval import PublishedMethod, open_index
    from .reports import write_search_report

    with job(output, report) as progress:
        opened = open_index(index)
        method = rerank if published is None else PublishedMethod(published)
        results = opened.search_many(queries, limit, method, progress=progress)
        tables = [
            table.assign(query=query, rank=range(1, len(table) + 1))
            for query, table in zip(queries, results, strict=True)
        ]
        emit(pd.concat(tables)[["query", "rank", "path", "score"]], output, as_json)
        if report is not None:
            write_search_report(report, opened, queries, results)


@app.command()
def train(
    boxes: Annotated[Path, Argument(exists=True, help="CSV, COCO JSON, or PASCAL VOC XML files.")],
    images: Annotated[Path, Argument(exists=True, help="The folder of the images, or one slide.")],
    output: Bank,
    label: Annotated[list[str] | None, Option(help="Train only this label. Repeatable.")] = None,
    channel: Channel = None,
    mirror: Annotated[bool, Option(help="Also find mirror images.")] = True,
    rotate: Annotated[bool, Option(help="Search at 24 angles.")] = False,
    features: Features = "hog",
) -> None:
    """Train one detector for each label of some boxes.

    \b
    Examples:
      napari-sleuth train boxes.csv smears -o cells.detectors
      napari-sleuth train annotations/ smears --label Platelets -o platelets.detectors
    """
    from ..formats import read_boxes
    from ..patches import train_detectors
    from .inputs import boxes_by_plane

    if output.exists() and output.samefile(boxes):
        raise typer.BadParameter("The detectors would replace the boxes.", param_hint="--output")
    with job(output) as progress:
        examples = boxes_by_plane(read_boxes(boxes), images, label, channel or None)
        bank = train_detectors(
            *examples, mirror=mirror, rotate=rotate, features=features, warn=say, progress=progress
        )
        bank.save(output)
    say(f"Saved {', '.join(bank.names)} to {output}.")


@app.command()
def discover(
    images: Annotated[Path, Argument(exists=True, help="A folder of images.")],
    output: Bank,
    background: Annotated[
        Path | None, Option(exists=True, help="A folder that the patches should not occur in.")
    ] = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="The most detectors.")] = 200,
    patch_size: Annotated[float | None, Option(help="The smallest patch, in pixels.")] = None,
    method: Annotated[Literal["lda", "svm"], Option(help="svm is the published one.")] = "lda",
    features: Features = "hog",
    seed: Annotated[int, Option(min=0, help="Another seed samples other patches.")] = 0,
    checkpoint: Annotated[Path | None, Option(help="A folder to resume from.")] = None,
    report: Report = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the patches that recur in some images, and set them apart from others.

    \b
    Examples:
      napari-sleuth discover treated -o treated.detectors --report treated.html
      napari-sleuth discover treated --background control -n 50 -o treated.detectors
    """
    from ..patches import discover_patches
    from .reports import write_discovery_report

    with job(output, report, scheduler=scheduler) as progress:
        bank = discover_patches(
            images,
            background,
            count,
            method=method,
            features=features,
            patch_size=patch_size,
            seed=seed,
            checkpoint=checkpoint,
            warn=say,
            progress=progress,
        )
        bank.save(output)
        if report is not None:
            write_discovery_report(report, bank, images, background)
    say(f"Saved {len(bank)} detectors to {output}.")


@app.command()
def detect(
    detectors: Annotated[Path, Argument(exists=True, help="A file from train or discover.")],
    images: Annotated[list[Path], Argument(exists=True, help="Images, folders or slides.")],
    threshold: Annotated[float, Option(min=0, max=1, help="The lowest score kept.")] = 0.5,
    limit: Annotated[int | None, Option("--limit", "-n", min=1, help="Hits an image.")] = None,
    channel: Channel = None,
    counts: Annotated[bool, Option("--counts", help="Count the hits, not list them.")] = False,
    output: Output = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Find objects. Each hit is a row: image, top, left, bottom, right, score, detector.

    Every plane of a stack is searched, and its position follows the image's name.

    \b
    Examples:
      napari-sleuth detect cells.detectors smears --counts
      napari-sleuth detect cells.detectors slide.ome.zarr -o hits.csv
    """
    from ..images import map_planes
    from ..patches import load_detectors
    from .batches import count_hits, list_hits

    with job(output, scheduler=scheduler) as progress:
        bank = load_detectors(detectors)
        search = partial(bank.detect, threshold=threshold, limit=limit)
        found = map_planes(
            search, images, channels=channel or None, stage="Detecting", warn=say, progress=progress
        )
        emit(count_hits(found, bank.names) if counts else list_hits(found), output, as_json)
