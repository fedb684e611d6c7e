"""Outlines from one click or one box, by SAM 2 (Ravi and others, 2024), in the `deep` extra.

Nothing is imported or downloaded before first use.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike
from skimage.measure import find_contours

from ..images import Pixels, intensity_range
from ..images.colours import to_rgb
from ..images.deep import is_installed, preload_triton
from ..progress import Progress, silent
from .bands import resample
from .contours import TOLERANCE, Contour
from .wire import LiveWire

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE, MASK_SIDE = 1024, 256  # of what the model sees, and of the masks that it returns
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
ANCHOR_SPACING, MOST_ANCHORS = 30, 24


class Proposer:
    """Encodes a window of an image once, which takes seconds, and then proposes outlines in it."""

    def __init__(self, image: Pixels, window: tuple[slice, slice] | None = None) -> None:
        spans = [
            range(n)[x] for n, x in zip(image.shape, window or (slice(None),) * 2, strict=False)
        ]
        self.corner = np.array([span.start for span in spans])
        self.size = np.array([len(span) for span in spans])
        if not self.size.all():
            raise ValueError("The window holds no part of the image.")
        step = max(1, self.size.min() // (2 * SIDE))
        block = np.asarray(image[tuple(slice(span.start, span.stop, step) for span in spans)])
        picture = to_rgb(block, intensity_range(block, per_channel=block.dtype != np.uint8))
        method = cv2.INTER_AREA if min(picture.shape[:2]) > SIDE else cv2.INTER_LINEAR
        picture = cv2.resize(np.ascontiguousarray(picture), (SIDE, SIDE), interpolation=method)
        self._embeddings = _encode((picture / np.float32(255) - MEAN) / SPREAD)

    def covers(self, points: ArrayLike) -> bool:
        """Return whether some (row, column) points are all in the window."""
        places = np.asarray(points) + 0.5 - self.corner
        return bool(((places >= 0) & (places <= self.size)).all())

    def line(self, prompt: ArrayLike) -> np.ndarray:
        """Return the model's closed line round a point, or in the box between two points."""
        points = np.asarray(prompt, float).reshape(-1, 2)
        if len(points) not in (1, 2) or not self.covers(points):
            raise ValueError("Give one point, or two corners of a box, in the encoded window.")
        places = (np.sort(points, axis=0) + 0.5 - self.corner) / self.size
        masks, scores = _decode(self._embeddings, SIDE * places[:, ::-1])
        # A click on a cell does not mean the whole field.
        mask = masks[np.argmax(scores - ((masks > 0).mean(axis=(1, 2)) > 0.6))]
        lines = [
            (line - 0.5).clip(0, MASK_SIDE) * self.size / MASK_SIDE + self.corner - 0.5
            for line in find_contours(np.pad(mask, 1, constant_values=-1e-3), 0)
        ]
        polygons = [shapely.Polygon(line) for line in lines if len(line) > 3]
        if not polygons:
            raise ValueError("SAM 2 sees no object there. Zoom in, or draw a box round it.")
        clicked = shapely.Point(points[0])
        best = max(polygons, key=lambda x: (len(points) == 1 and x.intersects(clicked), x.area))
        return shapely.get_coordinates(best)

    def outline(
        self,
        wire: LiveWire,
        prompt: ArrayLike,
        tolerance: float = TOLERANCE,
        progress: Progress = silent,
    ) -> Contour:
        """Return `line`, refined by a wire on the same image that has no anchors yet."""
        slack = 1.5 + self.size.max() / MASK_SIDE / 2
        return refined(wire, self.line(prompt), slack, tolerance, progress)


def refined(
    wire: LiveWire,
    line: np.ndarray,
    slack: float,
    tolerance: float = TOLERANCE,
    progress: Progress = silent,
) -> Contour:
    """Put anchors round a closed line, and take the wire between them where it stays near it."""
    length = shapely.LineString(line).length
    points = resample(line, max(int(length), 8), closed=True)
    count = int(np.clip(length / ANCHOR_SPACING, 4, MOST_ANCHORS))
    stops = np.linspace(0, len(points), count + 1).astype(int)
    points = wire.clamp(np.vstack([points, points[:1]]))
    wire.anchor(points[0])
    for start, end in pairwise(stops):
        arc, path = points[start : end + 1], wire.path_to(points[end], progress)
        near = shapely.MultiPoint(path).hausdorff_distance(shapely.MultiPoint(arc)) <= slack
        wire.follow(path if near else arc, wired=True)
    return wire.contour(True, tolerance)


@cache
def _model() -> Any:
    if not is_installed():
        raise ValueError('SAM 2 needs the “deep” extra: pip install "napari-sleuth[deep]"')
    preload_triton()
    import torch
    from transformers import Sam2Model

    # Unlike pickled weights, safetensors cannot run code.
    model = Sam2Model.from_pretrained(MODEL, use_safetensors=True)
    # Not MPS, which two threads cannot share.
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def _encode(picture: np.ndarray) -> Any:
    model = _model()
    import torch

    with torch.inference_mode():
        return model.get_image_embeddings(
            torch.from_numpy(picture).permute(2, 0, 1)[None].to(model.device)
        )


def _decode(embeddings: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks' logits and the model's scores for one (x, y) point, or a box of two."""
    import torch

    model = _model()
    given = torch.tensor(points, dtype=torch.float32, device=model.device)
    prompt = (
        {"input_boxes": given.reshape(1, 1, 4)}
        if len(points) == 2
        else {"input_points": given[None, None]}
    )
    with torch.inference_mode():
        answer = model(image_embeddings=embeddings, multimask_output=len(points) == 1, **prompt)
    return answer.pred_masks[0, 0].cpu().numpy(), answer.iou_scores[0, 0].cpu().numpy()
