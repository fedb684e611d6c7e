"""From the user's examples and corrections to a finder and detectors, and back to objects."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from ..finder import load_finder, train_finder
from ..images import Channels, Image, LazyPlane
from ..objects import Object, from_boxes, to_boxes
from ..objects.guesses import LOWEST_SCORE, outlined
from ..patches import load_detectors, train_detectors
from ..progress import Progress, silent

Tool = Literal["finder", "detector"]
Place = tuple[str, tuple[int, ...]]


@dataclass(frozen=True)
class Lesson:
    """What one tool is taught: examples and wrong marks by image and plane, and the channels."""

    tool: Tool
    marks: Mapping[Place, Sequence[Object]]
    channels: Channels = None

    @cached_property
    def key(self) -> str:
        """A digest, which changes with whatever would change what is learned."""
        digest = hashlib.sha256(json.dumps(self.channels).encode())
        for each in (each for marks in self.marks.values() for each in marks):
            digest.update(json.dumps([each.label, each.rejected]).encode() + each.geometry.wkb)
        return digest.hexdigest()[:12]

    def describe(self) -> dict[str, Any]:
        """Return the key, the classes, and the ids of the examples in each image, for JSON."""
        ids: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        labels = set()
        for (name, _), marks in self.marks.items():
            for each in marks:
                ids["wrong" if each.rejected else "examples"][name].append(each.id)
                labels |= set() if each.rejected else {each.label}
        return {"key": self.key, "classes": sorted(labels), **ids}


@dataclass(frozen=True)
class Learned:
    """A finder or detectors as the bytes of their file, with the description of their lesson."""

    tool: Tool
    lesson: Mapping[str, Any]
    file: bytes

    @classmethod
    def of(cls, model: Any, lesson: Mapping[str, Any] | None = None) -> Learned:
        """Return a `Finder` or `Detectors`, which may have been trained elsewhere."""
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, "learned"))
            file = path.read_bytes()
        tool: Tool = "finder" if hasattr(model, "find") else "detector"
        if lesson is None:
            classes = model.classes if tool == "finder" else model.names
            lesson = {"key": hashlib.sha256(file).hexdigest()[:12], "classes": list(classes)}
        return cls(tool, lesson, file)

    def knows(self, lesson: Lesson) -> bool:
        """Return whether it was trained on a lesson, or taken on when that was all there was."""
        return lesson.key in (self.lesson["key"], self.lesson.get("as of"))

    def as_of(self, lesson: Lesson | None) -> Learned:
        """Return it as something that needs no training until a lesson has changed."""
        return replace(self, lesson={**self.lesson, "as of": lesson and lesson.key})

    def renamed(self, old: str, new: str) -> Learned:
        """Return it with another name for a class."""
        names = [new if name == old else name for name in self.lesson["classes"]]
        if self.tool == "detector":
            model = self.model.rename({old: new})
        else:
            model = replace(
                self.model, classes=tuple(new if x == old else x for x in self.model.classes)
            )
        return Learned.of(model, {**self.lesson, "classes": names})

    @cached_property
    def model(self) -> Any:
        """The `Finder` or the `Detectors`."""
        with TemporaryDirectory() as folder:
            (path := Path(folder, f"The project's {self.tool}")).write_bytes(self.file)
            return (load_finder if self.tool == "finder" else load_detectors)(path)

    def find(
        self, plane: LazyPlane, known: Sequence[Object] = (), progress: Progress = silent
    ) -> list[Object]:
        """Return the guesses on a plane. A finder's keep clear of the known outlines."""
        if self.tool == "finder":
            known = [each for each in known if each.kind != "rectangle"]
            table = self.model.find(plane, threshold=LOWEST_SCORE, known=known, progress=progress)
            return outlined(table, plane=plane.position)
        table = self.model.detect(plane, LOWEST_SCORE, progress=progress)
        labels = table["detector"]
        boxes = from_boxes(table[["top", "left", "bottom", "right"]])
        return [
            Object(
                box, plane.position, kind="rectangle", label=label, score=score, maker="detector"
            )
            for box, label, score in zip(boxes, labels, table["score"], strict=True)
        ]


def lessons(judged: Iterable[tuple[str, Object]], channels: Channels = None) -> dict[Tool, Lesson]:
    """Share out the user's objects: a class that is mostly boxed is a detector's."""
    marks = [(name, x) for name, x in judged if x.closed and (x.is_example or x.verdict == "wrong")]
    examples = [each for _, each in marks if each.is_example]
    boxes = Counter(each.label for each in examples if each.kind == "rectangle")
    tools: dict[str, Tool] = {
        label: "detector" if 2 * boxes[label] > count else "finder"
        for label, count in Counter(each.label for each in examples).items()
    }
    shares: dict[Tool, dict[Place, list[Object]]] = {x: defaultdict(list) for x in tools.values()}
    for name, each in marks:
        own: Tool = "detector" if each.kind == "rectangle" else "finder"
        tool = own if each.rejected else tools[each.label]
        # A box says too little about an outline.
        if tool in shares and (tool, own) != ("finder", "detector"):
            shares[tool][name, each.plane].append(each)
    return {tool: Lesson(tool, share, channels) for tool, share in shares.items()}


def learn(
    lesson: Lesson,
    images: Mapping[str, Image],
    last: Learned | None,
    warn: Callable[[str], None],
    progress: Progress = silent,
) -> Learned:
    """Train a tool on a lesson. A finder goes on from the last one."""
    planes = [images[name].plane(position, lesson.channels) for name, position in lesson.marks]
    right = [[x for x in marks if not x.rejected] for marks in lesson.marks.values()]
    wrong = [[x for x in marks if x.rejected] for marks in lesson.marks.values()]
    model: Any
    if lesson.tool == "finder":
        labels = [[x.label for x in own] for own in right]
        start = last.model if last else None
        model = train_finder(planes, right, wrong, classes=labels, start=start, progress=progress)
    else:
        boxes, wrong_boxes = (
            [to_boxes([x.geometry for x in own]) for own in side] for side in (right, wrong)
        )
        labels, wrong_labels = ([[x.label for x in own] for own in side] for side in (right, wrong))
        model = train_detectors(
            planes,
            boxes,
            labels,
            wrong=wrong_boxes,
            wrong_labels=wrong_labels,
            warn=warn,
            progress=progress,
        )
    return Learned.of(model, lesson.describe())
