"""What the user can set for the live-wire."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...images import Pixels
from ...livewire.contours import TOLERANCE
from ...livewire.evidence import Feature
from ...livewire.wire import LiveWire, Preset


@dataclass(frozen=True)
class TraceSettings:
    """The settings of the Trace panel.

    Attributes
    ----------
    feature, costs, training
        As in `LiveWire`.
    snap
        How far the cursor jumps to an edge, in screen pixels. 0 turns it off.
    cooling
        Whether the part of the wire that has stopped moving is anchored without a click.
    simplify
        How far the shape may stray from the smoothed wire, in image pixels. 0 keeps every pixel.
    closed
        Whether Enter and double-click give a polygon, rather than an open path.
    propose
        Whether a click inside an object, or a box round it, has SAM 2 outline it.
    """

    feature: Feature = "edge"
    costs: Preset = "adaptive"
    training: bool = True
    snap: int = 8
    cooling: bool = False
    simplify: float = TOLERANCE
    closed: bool = True
    propose: bool = False

    def wire(self, image: Pixels, examples: Sequence[np.ndarray] = ()) -> LiveWire:
        """Return a new wire on an image, with the outlines that are finished on it."""
        return LiveWire(
            image, feature=self.feature, costs=self.costs, training=self.training, examples=examples
        )
