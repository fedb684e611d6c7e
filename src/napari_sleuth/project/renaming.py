"""Giving a class another name, wherever a project has it."""

from dataclasses import asdict, replace
from functools import partial

from ..progress import Progress, track
from .running import Batch


def rename_class(batch: Batch, old: str, new: str, progress: Progress) -> None:
    """Rename a class in the objects, the settings and what was learned, which needs no new run."""
    project, lessons = batch.project, batch.project.lessons()

    def renamed(names: list[str]) -> list[str]:
        return list(dict.fromkeys(new if name == old else name for name in names))

    # A class that objects have joins the list, so the list is set last, and last undone.
    set_classes, classes = partial(project.set_setting, "classes"), project.classes
    batch.assign(set_classes, classes, classes)
    having = {
        id
        for (id,) in project.store.rows("SELECT DISTINCT image FROM objects WHERE label = ?", old)
    }
    entries = project.images.entries | project.images.missing
    for name, entry in track(entries.items(), "Renaming", progress):
        if entry.id in having:
            batch.edit(
                name, [replace(x, label=new) for x in project.objects[name] if x.label == old]
            )
        searched = {mark: [key, *renamed(seen)] for mark, (key, *seen) in entry.searched.items()}
        if searched != entry.searched:
            batch.assign(partial(project.set_entry, entry.id, "searched"), entry.searched, searched)

    if old in (by_label := dict(project.thresholds.by_label)):
        by_label.setdefault(new, by_label.pop(old))
        values = map(asdict, (project.thresholds, replace(project.thresholds, by_label=by_label)))
        batch.assign(partial(project.set_setting, "thresholds"), *values)
    for tool, learned in project.learned.items():
        # Two classes that become one are learned anew.
        if new and old in learned.lesson["classes"] and new not in learned.lesson["classes"]:
            knew = tool in lessons and learned.knows(lessons[tool])
            same = learned.renamed(old, new).as_of(project.lessons().get(tool) if knew else None)
            batch.assign(partial(project.set_learned, tool), learned, same)
    batch.assign(set_classes, classes, [name for name in renamed([*classes, old]) if name])
