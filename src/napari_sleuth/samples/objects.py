"""Generated images in which to detect and discover things."""

import cv2
import numpy as np
from napari.types import LayerData

_GLASS, _RED, _PALLOR = (232, 224, 216), (206, 142, 146), (222, 184, 180)
_CYTOPLASM, _NUCLEUS, _PLATELET = (196, 170, 214), (98, 58, 158), (150, 110, 190)
_SHOWN = 1  # napari opens a stack in its middle


def smear() -> list[LayerData]:
    """Four fields of a drawn blood smear, with a few cells of two kinds boxed in the one shown."""
    random = np.random.default_rng(1)
    fields, cells = zip(*(smear_field(random) for _ in range(4)), strict=True)
    examples = [
        (kind, centre, radius)
        for wanted, count in (("red cell", 4), ("white cell", 2))
        for kind, centre, radius in [cell for cell in cells[_SHOWN] if cell[0] == wanted][:count]
    ]
    signs = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    boxes = [np.c_[np.full(4, _SHOWN), centre + radius * signs] for _, centre, radius in examples]
    style = {
        "name": "examples",
        "shape_type": "rectangle",
        "features": {"label": [kind for kind, _, _ in examples]},
        "edge_color": "#00e0a0",
        "edge_width": 2,
        "face_color": "transparent",
    }
    return [(np.array(fields), {"name": "smear", "rgb": True}, "image"), (boxes, style, "shapes")]


def glyphs() -> list[LayerData]:
    """Two stacks of clutter. Only the first also holds wheels and stars."""
    random = np.random.default_rng(0)
    return [
        (np.array([_clutter(random, marked) for _ in range(40)]), options, "image")
        for marked, options in [
            (False, {"name": "clutter", "visible": False}),
            (True, {"name": "glyphs"}),
        ]
    ]


def smear_field(
    random: np.random.Generator, shape: tuple[int, int] = (480, 640)
) -> tuple[np.ndarray, list[tuple[str, np.ndarray, float]]]:
    """Return one field of the smear, and the kind, centre and radius of each cell."""
    image = np.full((*shape, 3), _GLASS, np.uint8)
    cells: list[tuple[str, np.ndarray, float]] = []

    def blob(centre: np.ndarray, radius: float, colour: tuple[int, ...], oval: float = 0.1) -> None:
        axes = 2 * radius * random.uniform(1 - oval, 1 + oval, 2)
        shade = np.add(colour, random.normal(0, 5)).tolist()
        outline = centre[::-1].tolist(), axes.tolist(), random.uniform(0, 180)
        cv2.ellipse(image, outline, shade, cv2.FILLED, cv2.LINE_AA)

    for kind, size in [("white cell", 33)] * 3 + [("red cell", 21)] * 110 + [("platelet", 5)] * 20:
        radius = size * random.uniform(0.88, 1.12)
        centre = random.uniform(radius, np.subtract(image.shape[:2], radius))
        if any(np.linalg.norm(centre - other) < 0.95 * (radius + r) for _, other, r in cells):
            continue
        cells.append((kind, centre, radius))
        if kind == "red cell":
            blob(centre, radius, _RED)
            blob(centre + random.normal(0, 1.5, 2), radius * random.uniform(0.3, 0.5), _PALLOR)
        elif kind == "white cell":
            blob(centre, radius, _CYTOPLASM)
            for _ in range(4):
                blob(centre + random.uniform(-13, 13, 2), radius * 0.36, _NUCLEUS, 0.3)
        else:
            blob(centre, radius, _PLATELET, 0.3)
    return _photographed(image, random), cells


def _clutter(random: np.random.Generator, marked: bool) -> np.ndarray:
    image = np.full((256, 256), 60, np.uint8)
    for _ in range(40):
        start = random.integers(0, 256, 2)
        end = start + random.integers(-50, 50, 2)
        cv2.line(image, start.tolist(), end.tolist(), int(random.integers(90, 200)), 2, cv2.LINE_AA)
    if marked:
        lefts = random.permutation([random.integers(40, 90), random.integers(166, 216)])
        wheel, star = np.c_[lefts, random.integers(40, 216, 2)]
        cv2.circle(image, wheel.tolist(), 26, 230, 3, cv2.LINE_AA)
        for spoke in 26 * np.eye(2, dtype=int):
            cv2.line(image, (wheel - spoke).tolist(), (wheel + spoke).tolist(), 230, 3)
        angles = np.arange(5) * 4 * np.pi / 5
        points = star + 32 * np.c_[np.sin(angles), -np.cos(angles)]
        cv2.polylines(image, [points.astype(np.int32)], True, 230, 3, cv2.LINE_AA)
    return _photographed(image, random)


def _photographed(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noisy = cv2.GaussianBlur(image, (0, 0), 1.2) + random.normal(0, 3, image.shape)
    return noisy.clip(0, 255).astype(np.uint8)
