"""Bringing other programs' label images and outlines into a project."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..files import PathLike
from ..formats import read_objects
from ..images import match_names
from ..objects import Object
from ..objects.claims import unclaimed
from ..progress import Progress, track
from .catalogue import MASK
from .running import Run, by_plane

if TYPE_CHECKING:
    from .project import Project

SUFFIXES = (".png", ".tif", ".tiff", ".geojson", ".zip", ".roi")


def import_objects(run: Run, source: PathLike | None) -> list[str]:
    """Add the objects of some files to the images that they are of, and return those."""
    done = []
    for name, objects in object_files(run.project, source, run.warn, run.progress):
        run.call(partial(_add, run, name, objects))
        done.append(name)
    if not done:
        raise ValueError(f"Nothing in {source or run.project.folder} could be imported.")
    return done


def object_files(
    project: "Project", source: PathLike | None, warn: Callable[[str], None], progress: Progress
) -> Iterator[tuple[str, list[Object]]]:
    """Yield the objects that a file, or a folder with a file for each image, has of each image."""
    images, source = project.images, Path(source or project.folder).resolve()
    if source.is_file() and (len(images) == 1 or source.suffix.lower() not in SUFFIXES):
        files = dict.fromkeys(images, source)
    else:
        files = _named_like(project, source, warn)
    for name, file in track(files.items(), "Importing", progress):
        try:
            yield name, read_objects(file, images[name], warn)
        except (OSError, ValueError) as error:
            warn(f"Left out {name}. {error}")


def _named_like(project: "Project", source: Path, warn: Callable[[str], None]) -> dict[str, Path]:
    images = {project.folder / entry.file for entry in project.images.entries.values()}
    files = [source] if source.is_file() else sorted(source.rglob("[!.]*"))
    files = [file for file in files if file.suffix.lower() in SUFFIXES and file not in images]
    # Each is put where its image would be, so that subfolders tell equal names apart.
    root = source.parent if source.is_file() else source
    stems = {MASK.sub(r"\1.tif", str(project.folder / x.relative_to(root))): x for x in files}
    if not (matched := match_names(stems, [str(project.folder / x) for x in project.images])):
        raise ValueError(
            f"{source} has no label images or outlines that are named like the images. "
            'For "a.tif", call one "a_masks.tif", "a.geojson", or "a.tif" in another folder.'
        )
    for stem in sorted(stems.keys() - matched.keys()):
        warn(f"Left out {stems[stem]}: no image is named like it.")
    names = {str(project.folder / name): name for name in project.images}
    return {names[path]: stems[stem] for stem, path in matched.items()}


def _add(run: Run, name: str, objects: list[Object]) -> None:
    table = run.project.objects[name]
    kept = by_plane(each for each in table if not each.is_guess)
    new = [each for plane, own in by_plane(objects).items() for each in unclaimed(own, kept[plane])]
    # A whole object is known by the least id of its outlines, and these ids are not yet given.
    wholes: dict[int, int] = {}
    put = [
        replace(x, id=id, maker="import", whole=x.whole and wholes.setdefault(x.whole, id))
        for id, x in enumerate(new, table.last_id + 1)
    ]
    run.batch.edit(name, put, [each.id for each in table if each.is_guess])
