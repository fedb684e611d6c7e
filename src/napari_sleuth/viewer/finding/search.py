"""The work of one search, on plain data."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ...images import Image, LazyPlane
from ...objects import Object, Thresholds
from ...objects.claims import renumbered
from ...objects.guesses import LOWEST_SCORE, outlined
from ...progress import Progress
from ..wholes import Axis, link

if TYPE_CHECKING:
    from ...finder import Finder
    from ...linking import Wholes

# New objects are numbered from here, as only their table can give them their ids.
PROVISIONAL = 2**30

Marked = tuple[LazyPlane, list[Object]]


class Found(NamedTuple):
    """What was learned, the new objects, and their links if several planes were searched."""

    finder: "Finder"
    objects: list[Object]
    wholes: "Wholes | None"


@dataclass(frozen=True)
class Search:
    """Learning from the marks on an image and on others, and searching some of its planes.

    Attributes
    ----------
    planes, wanted
        The pixels at each position of the image, and the positions to search.
    place
        The `channel` and `across` of what is found.
    present, thresholds
        The image's objects, and which of them count.
    elsewhere
        The user's marks on planes of other images.
    start
        The finder to go on from.
    """

    image: Image
    planes: dict[tuple[int, ...], LazyPlane]
    wanted: list[tuple[int, ...]]
    place: dict[str, Any]
    present: list[Object]
    thresholds: Thresholds
    elsewhere: list[Marked]
    start: "Finder | None"
    axis: Axis

    def run(self, examples: list[Object], progress: Progress) -> Found:
        """Search, with some examples that are to join the image's objects."""
        marks = defaultdict(list)
        for each in (*self.present, *examples):
            if not each.is_guess and each.across == self.place["across"]:
                marks[each.plane].append(each)
        here = [(self.planes[at], own) for at, own in marks.items() if at in self.planes]
        finder, new = self._learn([*self.elsewhere, *here], progress), list(examples)
        for number, at in enumerate(self.wanted, 1):
            table = finder.find(
                self.planes[at],
                threshold=LOWEST_SCORE,
                known=marks[at],
                progress=self._of_slice(number, progress),
            )
            new += outlined(table, plane=at, **self.place)
        new = renumbered(new, PROVISIONAL)
        if len(self.wanted) == 1 or self.place["across"]:
            return Found(finder, new, None)
        kept = [each for each in self.present if not self.replaces(each)]
        accepted = filter(self.thresholds.accepts, [*kept, *new])
        return Found(finder, new, link(accepted, self.image, self.axis, progress))

    def replaces(self, each: Object) -> bool:
        """Return whether an object is a guess of an earlier search of the same plane."""
        return each.is_guess and each.maker == "finder" and each.plane in self.wanted

    def _learn(self, marked: list[Marked], progress: Progress) -> "Finder":
        from ...finder import train_finder  # slow to import, and plain tracing never needs it

        right = [[x for x in marks if x.closed and not x.rejected] for _, marks in marked]
        if not any(right):
            if self.start is None:
                raise ValueError("There is no closed outline to learn from. Trace an object first.")
            return self.start
        return train_finder(
            [pixels for pixels, _ in marked],
            right,
            [[x for x in marks if x.verdict == "wrong"] for _, marks in marked],
            classes=[[x.label for x in marks] for marks in right],
            start=self.start,
            progress=progress,
        )

    def _of_slice(self, number: int, progress: Progress) -> Progress:
        if len(self.wanted) == 1:
            return progress
        prefix = f"Slice {number} of {len(self.wanted)}"
        return lambda stage, done, total: progress(f"{prefix}: {stage.lower()}", done, total)
