"""Unsupervised discovery of mid-level discriminative patches (Singh, Gupta and Efros, 2012)."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...files import PathLike
from ...images import ChannelChoice, Channels, LazyPlane, all_images, map_planes
from ...parallel import one_blas_thread, parallel_map
from ...progress import Progress, silent
from ..bank import Detectors
from ..boxes import around
from ..detector import PATCHES_KEPT, Detector, Patch
from ..features.cells import CellFeatures, uses_tokens
from ..features.tokens import Tokens, learn_tokens, tokens_in
from .checkpoints import Checkpoint
from .corpus import WINDOW, FlatPyramid, Members, best_firings, read_pyramids
from .hard_negatives import SvmTrainer
from .iteration import iterate, top_firings
from .lda import LdaTrainer
from .ranking import calibrate_discovered, distinct, rank_scores

FEWEST_IMAGES = 10
TRAINERS: dict[str, type[LdaTrainer | SvmTrainer]] = {"lda": LdaTrainer, "svm": SvmTrainer}
# Discovery searches half-octaves to save time; its detectors then search quarter-octaves.
_LEVELS_PER_OCTAVE, _DETECTION_LEVELS = 2, 4
_SMALLEST_PATCH, _DETECTION_OVERHANG = 16, (2, 2)
# The smallest patch is this many tokens across, which become this many channels that saturate here.
_TOKENS, _TOKEN_CHANNELS, _TOKEN_LIMIT, _TOKEN_IMAGES = 4, 48, 0.3, 100
_TOKENS_AN_IMAGE = 30


def discover_patches(
    images: Any,
    background: Any = None,
    n_detectors: int = 200,
    *,
    channels: Channels = None,
    method: str = "lda",
    patch_size: float | None = None,
    colour: bool = False,
    features: str = "hog",
    rounds: int | None = None,
    short_side: int = 256,
    levels_per_octave: int = _LEVELS_PER_OCTAVE,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    warn: Callable[[str], None] = warnings.warn,
    progress: Progress = silent,
) -> Detectors:
    """Find the patches that recur in some images, and that set them apart from others.

    Parameters
    ----------
    images : folder, file, stack, or sequence of arrays, paths or planes
        At least 10 planes. With `patch_size`, each tile of a large image counts as one.
    background : the same, optional
        What the patches should not be found in.
    n_detectors : int
        The most detectors to return.
    channels : names or numbers, optional
        Those to look at, if not all. The detectors remember them.
    method : {"lda", "svm"}
        Whitened LDA, or the published SVMs with hard-negative mining, which are much slower.
    patch_size : float, optional
        The side of the smallest patch in pixels; the largest is twice that. By default patches
        span from a quarter of each image's short side to all of it.
    colour : bool
        Use intensity and colour as well as edges.
    features : {"hog", "dinov2"}
        "dinov2" adds that network's feature map to HOG. It needs the `deep` extra, and is slower.
    rounds : int, optional
        How often the halves are swapped: by default 2 for "lda" and 5 for "svm".
    short_side : int
        Without `patch_size`, the size at which images are studied. The smallest patch is 64 pixels
        of that.
    levels_per_octave : int
        How finely sizes are searched.
    seed : int
        The same seed, images and options give the same detectors.
    checkpoint : folder, optional
        Where to save the state after each round. The same call resumes from it.
    warn : callable
        Is told of files that cannot be read.
    progress : callable
        See `napari_sleuth.progress`.

    Returns
    -------
    Detectors
        Best first, named "patch 1", "patch 2" and so on.
    """
    if method not in TRAINERS:
        raise ValueError(f"The method must be one of {', '.join(TRAINERS)}, not {method!r}.")
    if n_detectors < 1 or levels_per_octave < 1 or short_side < 64:
        raise ValueError("n_detectors and levels_per_octave must be 1 or more, and short_side 64.")
    if patch_size is not None and not patch_size >= _SMALLEST_PATCH:
        raise ValueError(f"A patch must be at least {_SMALLEST_PATCH} pixels, not {patch_size}.")
    deep = uses_tokens(features, progress)
    planes = _planes(images, channels, warn, progress)
    # Colour wins over grey.
    choice = max(
        map(ChannelChoice.of, planes[:FEWEST_IMAGES]), key=len, default=CellFeatures.channels
    )
    plain = CellFeatures(choice, 8, colour, levels_per_octave, None if patch_size else short_side)
    octaves = np.log2([patch_size, 2 * patch_size] if patch_size else [64, short_side]) - 3
    first, last = np.round(octaves * levels_per_octave).astype(int)
    levels = range(first, last + 1)
    pitch = (patch_size or 64) / _TOKENS
    tokens = _learn_tokens(planes, plain, pitch, seed, progress) if deep and planes else None
    seen = replace(plain, tokens=tokens)

    # The work is spread over threads already, and one BLAS thread each keeps results repeatable.
    with one_blas_thread():
        read = partial(read_pyramids, features=seen, levels=levels, seed=seed, warn=warn)
        pyramids = read(planes, stage="Reading images", progress=progress) if planes else []
        if len(pyramids) < FEWEST_IMAGES:
            raise ValueError(
                f"Discovery needs at least {FEWEST_IMAGES} images, and has {len(pyramids)}. "
                "Add more, set a smaller patch size so that large ones count as several, "
                "or train from boxes."
            )
        others = None
        if background is not None:
            against = _planes(background, channels, warn, progress)
            others = read(against, stage="Reading background", progress=progress)
            if not others:
                raise ValueError("The background images are all smaller than a patch.")
        trainer = TRAINERS[method](others or pyramids, shared=others is None)
        rounds = trainer.rounds if rounds is None else rounds
        options = method, n_detectors, rounds, seed, len(pyramids)
        state = Checkpoint(checkpoint, [*pyramids, *(others or ())], options)
        members = iterate(pyramids, trainer, n_detectors, rounds, seed, state, progress)
        filters = trainer.fit(members.features(pyramids), members, rounds % 2, "Training", progress)
        detectors, best = _choose(pyramids, others, *filters, trainer, n_detectors, progress)
        patches = _patches(planes, plain, pyramids, best, progress)
    state.remove()

    finer = max(_DETECTION_LEVELS // levels_per_octave, 1)
    searched = {
        "features": replace(seen, levels_per_octave=levels_per_octave * finer),
        "first_level": int(first * finer),
        "size_bias": np.zeros((last - first) * finer + 1, "f4"),
    }
    return Detectors(
        [
            make(patches=tuple(own), **searched)
            for make, own in zip(detectors, patches, strict=True)
        ],
    )


def _planes(
    images: Any, channels: Channels, warn: Callable[[str], None], progress: Progress
) -> list[LazyPlane]:
    if isinstance(images, list) and all(isinstance(x, LazyPlane) for x in images):
        return [plane.select(channels) for plane in images]
    opened = all_images(images, warn=warn, progress=progress)
    return [image.plane(at, channels) for image in opened for at in image.positions()]


def _learn_tokens(
    planes: Sequence[LazyPlane], features: CellFeatures, pitch: float, seed: int, progress: Progress
) -> Tokens:
    chosen = np.random.default_rng(seed).permutation(len(planes))[:_TOKEN_IMAGES]
    read = partial(_middle_tokens, features, pitch)
    # Unreadable files are reported later, when all are read.
    found = map_planes(
        read,
        [planes[i] for i in chosen],
        stage="Running DINOv2",
        warn=lambda _: None,
        progress=progress,
    )
    samples = [tokens for *_, tokens in found]
    return learn_tokens(pitch, samples, _TOKEN_CHANNELS, _TOKEN_LIMIT)


def _middle_tokens(
    features: CellFeatures, pitch: float, plane: LazyPlane, progress: Progress
) -> np.ndarray:
    resampler = features.open(copy(plane))
    pitch *= features.unit(resampler.shape)
    return tokens_in(
        resampler,
        pitch,
        around(np.divide(resampler.shape, 2), np.full(2, _TOKENS_AN_IMAGE * pitch)),
    )


def _choose(
    pyramids: Sequence[FlatPyramid],
    others: Sequence[FlatPyramid] | None,
    weights: np.ndarray,
    bias: np.ndarray,
    trainer: LdaTrainer | SvmTrainer,
    wanted: int,
    progress: Progress,
) -> tuple[list[Callable[..., Detector]], Members]:
    """Return the best distinct detectors, still without levels and patches, and their firings."""
    scores, windows = best_firings(pyramids, weights, "Ranking", progress)
    scores += bias
    against = (
        best_firings(others, weights, "Ranking on background", progress)[0] + bias
        if others
        else None
    )
    quality = rank_scores(scores, against, trainer.lowest_firing)
    boxes = np.array([pyramid.boxes[own] for pyramid, own in zip(pyramids, windows, strict=True)])

    weights = weights.reshape(len(weights), *WINDOW, -1)
    cell = np.mean(
        [pyramid.cells.mean(0, dtype=float) for pyramid in (others or pyramids)[:100]], axis=0
    )
    threshold, gain = calibrate_discovered(scores, against, weights.sum((1, 2)) @ cell + bias)
    order = np.argsort(-quality, kind="stable")
    kept = distinct(order, (scores - threshold) * gain, boxes, wanted)
    detectors: list[Callable[..., Detector]] = [
        partial(
            Detector,
            f"patch {rank}",
            weights=(weights[[i]] * gain[i]).astype(np.float32),
            bias=((bias[[i]] - threshold[i]) * gain[i]).astype(np.float32),
            extent=np.array([WINDOW], np.float32),
            probes=np.zeros((1, 0, *weights.shape[1:]), np.float32),
            probe_bias=np.zeros((1, 0), np.float32),
            overhang=_DETECTION_OVERHANG,
            quality=float(quality[i]),
        )
        for rank, i in enumerate(kept, 1)
    ]
    return detectors, top_firings(scores[:, kept], windows[:, kept], PATCHES_KEPT)


def _patches(
    planes: Sequence[LazyPlane],
    features: CellFeatures,
    pyramids: Sequence[FlatPyramid],
    best: Members,
    progress: Progress,
) -> list[list[Patch]]:
    """Cut out each detector's best firings, opening each image once."""
    image, boxes = (
        np.array([pyramids[pyramid].image for pyramid in best.pyramid]),
        best.boxes(pyramids),
    )
    rows = {int(index): np.flatnonzero(image == index) for index in np.unique(image)}
    tasks = [(index, planes[index], boxes[own]) for index, own in rows.items()]
    cut = parallel_map(partial(_cut, features), tasks, "Cutting out patches", progress)
    flat = [patch for own in cut for patch in own]
    flat = [flat[index] for index in np.argsort(np.concatenate(list(rows.values())))]
    return [flat[first : first + PATCHES_KEPT] for first in range(0, len(flat), PATCHES_KEPT)]


def _cut(features: CellFeatures, task: tuple[int, LazyPlane, np.ndarray]) -> list[Patch]:
    index, plane, boxes = task
    resampler = features.open(copy(plane))
    return [Patch.cut(index, plane, resampler, box) for box in boxes]
