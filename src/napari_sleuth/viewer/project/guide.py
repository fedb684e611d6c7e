"""The one next step in a project."""

from typing import Literal, NamedTuple

from ...objects import Objects
from ...project import Project
from ..jobs import counted

EXAMPLES = 3


class Step(NamedTuple):
    """Which action comes next, and a sentence that says so."""

    action: Literal["open", "trace", "rest", "run", "export"]
    advice: str


def next_step(project: Project | None, shown: Objects | None) -> Step:
    """Return what to do next, given the objects of the image on show."""
    if project is None:
        return Step("open", "Open a folder of images. Outline three objects, and get them all.")
    examples, corrections = project.store.marks()
    searched = [bool(x.searched) or x.reviewed for x in project.images.entries.values()]
    if not any(searched) and any(each.maker == "import" for each in shown or ()):
        return Step("export", "Review the imported objects, then export them.")
    if not any(searched) and examples < EXAMPLES and not project.learned:
        more = counted(EXAMPLES - examples, "more object" if examples else "varied object")
        return Step("trace", f"Trace {more}, or box them if a count is enough.")
    if not any(searched):
        return Step("rest", "Now press Outline the rest.")
    if not all(searched):
        start = "When this looks right," if corrections else "Correct what is wrong, then"
        return Step("run", f"{start} press Run on all.")
    return Step("export", "Look through the images, then export the table.")
