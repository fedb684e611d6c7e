"""The features of an index: from an image to its description, and from that to vectors."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pickle import PicklingError
from types import FunctionType
from typing import Any, Self

import joblib
import numpy as np
from joblib.func_inspect import get_func_code
from numpy.typing import ArrayLike

from ...images import ChannelChoice, IntensityRange, LazyPlane, dinov2, upright
from ...images.model import SLIDE_PIXELS
from ...progress import Progress, silent
from ..collection import digest
from ..vectors import unit
from . import descriptors
from .appearance import extent_of
from .keypoints import local_features
from .pictures import encode_thumbnail, pictures_of, sample_planes, stretch, with_channels
from .vocabulary import Vocabulary, vlad

Describer = Callable[[np.ndarray], ArrayLike]
Arrays = dict[str, np.ndarray]

DEFAULT_FEATURES = ("bow", "vlad", "gist", "hsv")
GLOBAL = {"gist": descriptors.gist, "hsv": descriptors.hsv, "dinov2": dinov2.image_vector}
BUILT_IN = ("bow", "vlad", *GLOBAL)
CENTRED = ("gist", "hsv")
DIM = 128  # an 8-bit image that is no brighter gets a brightened thumbnail


def column(feature: str) -> str:
    """Return the name under which a feature's vectors are stored."""
    return f"vectors/{feature}"


def unit_vectors(name: str, values: ArrayLike, ndim: int) -> np.ndarray:
    """Return a user's vector (`ndim` 1) or rows of vectors (2), checked and of length 1."""
    values = np.asarray(values)
    if values.ndim != ndim or not values.size or values.dtype.kind not in "biuf":
        wanted = "a vector of numbers" if ndim == 1 else "a row of numbers for each item"
        raise ValueError(
            f"“{name}” must give {wanted}, not {values.dtype} of shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"The feature “{name}” holds NaN or infinity.")
    return unit(values.astype(np.float64))


@dataclass(frozen=True)
class Encoder:
    """Turns images into unit vectors, whose dot products are similarities.

    Attributes
    ----------
    features
        The built-in features in use.
    describers
        The user's own features.
    model
        What was learned from the collection: the vocabulary and the mean vectors.
    channels
        Those that it sees, if the collection has pixels.
    """

    features: tuple[str, ...]
    describers: Mapping[str, Describer] = field(default_factory=dict)
    model: Arrays = field(default_factory=dict)
    channels: ChannelChoice | None = None

    def __post_init__(self) -> None:
        for name in self.features:
            if name not in BUILT_IN:
                raise ValueError(
                    f"There is no feature {name!r}. Choose from {', '.join(BUILT_IN)}."
                )

    @property
    def names(self) -> list[str]:
        """The names of all features that are computed from pixels."""
        return [*self.features, *self.describers]

    def recipe(self) -> list[object]:
        """Return JSON values that change whenever an image's description would."""
        code = {name: _fingerprint(describer) for name, describer in self.describers.items()}
        network = dinov2.model_name() if "dinov2" in self.features else None
        return [self.features, code, network, self.channels and self.channels.to_json()]

    def model_stamp(self) -> str:
        """Return text that changes whenever the model does."""
        return digest(*(self.model[part] for part in sorted(self.model)))

    def describe(self, source: Any, limits: IntensityRange | None = None) -> Arrays:
        """Return all that can be measured in an image without knowing the collection.

        A stack pools the local features of a few planes, and averages their other vectors.
        """
        planes = [with_channels(plane, self.channels) for plane in sample_planes(source)]
        shown = pictures_of(planes, limits)
        pictures = stretch(shown) if limits is None else shown
        thumbnail = encode_thumbnail(pictures if shown.max() < DIM else shown)
        description = {"thumbnail": thumbnail, "extent": extent_of(planes).astype(np.int64)}
        if {"bow", "vlad"} & set(self.features):
            description["sift"], keypoints = local_features(pictures)
            description |= keypoints._asdict()
        for name in GLOBAL.keys() & self.features:
            description[column(name)] = unit(np.mean([*map(GLOBAL[name], pictures)], 0))
        for name, describer in self.describers.items():
            vectors = [unit_vectors(name, describer(_pixels(plane)), 1) for plane in planes]
            description[column(name)] = unit(np.mean(vectors, 0))
        return description

    def learn(self, sample: Sequence[Arrays], progress: Progress = silent) -> Self:
        """Return an encoder fitted to the descriptions of a sample of the collection."""
        model: Arrays = {}
        if "sift" in sample[0]:
            model |= vars(Vocabulary.learn([one["sift"] for one in sample], progress))
        for name in set(CENTRED) & set(self.features):
            # Shrinking the mean keeps the vectors of a tiny collection away from zero.
            model[name] = np.sum([one[column(name)] for one in sample], 0) / (len(sample) + 8)
        return replace(self, model=model)

    def encode(self, description: Arrays) -> Arrays:
        """Return an image's row of each stored column. BOW's positions are in "words"."""
        row = dict(description)
        if "sift" in row:
            vocabulary = Vocabulary(*(self.model[part] for part in Vocabulary.__annotations__))
            found, residuals = vocabulary.quantise(row.pop("sift"))
            if "bow" in self.features:
                row["words"], row[column("bow")] = vocabulary.bow(found)
            if "vlad" in self.features:
                row[column("vlad")] = vlad(residuals)
        for name in set(CENTRED) & set(self.features):
            if row[column(name)].any():  # a zero vector means nothing was seen, and stays zero
                row[column(name)] = unit(row[column(name)] - self.model[name])
        return row


def _pixels(plane: LazyPlane) -> np.ndarray:
    """Return a plane upright, and a slide at a resolution that fits in memory."""
    if plane.window is None:
        plane = replace(plane, level=max(plane.level, plane.image.level_for(SLIDE_PIXELS)))
    return upright(np.asarray(plane), plane.image.orientation)


def _fingerprint(describer: Describer) -> str:
    """Return text that stands for a describer's code and settings, as far as they can be seen."""
    if not isinstance(describer, FunctionType):  # a method, a partial or a callable object
        try:
            return joblib.hash(describer)
        except PicklingError, AttributeError, TypeError:
            return uuid.uuid4().hex
    values = [cell.cell_contents for cell in describer.__closure__ or ()]
    values += describer.__defaults__ or ()
    settings = [value for value in values if isinstance(value, int | float | str | np.ndarray)]
    return joblib.hash([get_func_code(describer)[0], settings])
