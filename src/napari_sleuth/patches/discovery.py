"""Unsupervised discovery of mid-level discriminative patches (Singh, Gupta and Efros, 2012)."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from ..files import PathLike
from ..images import Pixels
from ..parallel import parallel_map
from ..progress import Progress, silent
from .boxes import around, clip
from .calibration import calibrate_discovered
from .checkpoints import Checkpoint
from .clustering import first_clusters, prune
from .corpus import WINDOW, Page, Places, fire, read_pages
from .detector import PATCH_SIDE, PATCHES_KEPT, Detector, Patch
from .detectors import Detectors
from .features import Features, uses_tokens
from .ranking import distinct, rank_scores
from .scenes import Scene, count_channels
from .sources import (
    Source,
    absolute,
    as_sources,
    attempt,
    attempt_each,
    open_image,
    source_name,
    successes,
)
from .tokens import Tokens, learn_tokens, tokens_in
from .trainers import TRAINERS, LdaTrainer, SvmTrainer

FEWEST_IMAGES = 10
_MEMBERS = 5
# Clusters die and repeat each other, so more are started than are wanted.
_CLUSTERS_A_DETECTOR, _FEWEST_CLUSTERS = 3, 600
# Discovery searches half-octaves to save time; its detectors then search quarter-octaves.
_LEVELS_PER_OCTAVE, _DETECTION_LEVELS = 2, 4
_SMALLEST_PATCH, _DETECTION_OVERHANG = 16, (2, 2)
# The smallest patch is this many tokens across, which become this many channels that saturate here.
_TOKENS, _TOKEN_CHANNELS, _TOKEN_LIMIT, _TOKEN_IMAGES = 4, 48, 0.3, 100
_TOKENS_AN_IMAGE = 30


def discover_patches(
    images: PathLike | Pixels | Sequence[Source],
    background: PathLike | Pixels | Sequence[Source] | None = None,
    n_detectors: int = 200,
    *,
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
    images : folder, stack, or sequence of arrays or paths
        At least 10. With `patch_size`, each tile of a large image counts as one.
    background : the same, optional
        What the patches should not be found in.
    n_detectors : int
        The most detectors to return.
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
    sources = absolute(as_sources(images))
    plain = Features(
        _channels(sources), 8, colour, levels_per_octave, None if patch_size else short_side
    )
    octaves = np.log2([patch_size, 2 * patch_size] if patch_size else [64, short_side]) - 3
    first, last = np.round(octaves * levels_per_octave).astype(int)
    levels = range(first, last + 1)
    pitch = (patch_size or 64) / _TOKENS
    tokens = _learn_tokens(sources, plain, pitch, seed, progress) if deep and sources else None
    seen = replace(plain, tokens=tokens)

    # The work is spread over threads already, and one BLAS thread each keeps results repeatable.
    with threadpool_limits(1):
        read = partial(read_pages, features=seen, levels=levels, seed=seed, warn=warn)
        pages = read(sources, stage="Reading images", progress=progress) if sources else []
        if len(pages) < FEWEST_IMAGES:
            raise ValueError(
                f"Discovery needs at least {FEWEST_IMAGES} images, and has {len(pages)}. Add more, "
                "set a smaller patch size so that large ones count as several, or train from boxes."
            )
        others = None
        if background is not None:
            others = read(as_sources(background), stage="Reading background", progress=progress)
            if not others:
                raise ValueError("The background images are all smaller than a patch.")
        trainer = TRAINERS[method](others or pages, shared=others is None)
        rounds = trainer.rounds if rounds is None else rounds
        options = method, n_detectors, rounds, seed, len(pages)
        state = Checkpoint(checkpoint, [*pages, *(others or ())], options)
        members = _iterate(pages, trainer, n_detectors, rounds, seed, state, progress)
        filters = trainer.fit(members.features(pages), members, rounds % 2, "Training", progress)
        detectors, best = _choose(pages, others, *filters, trainer, n_detectors, progress)
        patches = _patches(sources, plain, pages, best, progress)
    state.remove()

    finer = max(_DETECTION_LEVELS // levels_per_octave, 1)
    searched = {
        "first_level": int(first * finer),
        "size_bias": np.zeros((last - first) * finer + 1, "f4"),
    }
    return Detectors(
        replace(plain, levels_per_octave=levels_per_octave * finer),
        [
            make(patches=tuple(own), tokens=tokens, **searched)
            for make, own in zip(detectors, patches, strict=True)
        ],
    )


def _channels(sources: Sequence[Source]) -> int:
    """Return the channels of the first readable images; colour wins over grey."""
    opened = (attempt(open_image, source) for source in sources)
    readable = (image for image in opened if not isinstance(image, Exception))
    return max(map(count_channels, islice(readable, FEWEST_IMAGES)), default=1)


def _learn_tokens(
    sources: Sequence[Source], features: Features, pitch: float, seed: int, progress: Progress
) -> Tokens:
    chosen = np.random.default_rng(seed).permutation(len(sources))[:_TOKEN_IMAGES]
    read = partial(_middle_tokens, features, pitch)
    results = attempt_each(read, [sources[i] for i in chosen], "Running DINOv2", progress)
    # Unreadable files are reported later, when all are read.
    samples = [tokens for _, tokens in successes(results, lambda message: None)]
    return learn_tokens(pitch, samples, _TOKEN_CHANNELS, _TOKEN_LIMIT)


def _middle_tokens(features: Features, pitch: float, source: Source) -> np.ndarray:
    scene = Scene(source, features.channels)
    pitch *= features.unit(scene.shape)
    return tokens_in(
        scene, pitch, around(np.divide(scene.shape, 2), np.full(2, _TOKENS_AN_IMAGE * pitch))
    )


def _iterate(
    pages: Sequence[Page],
    trainer: LdaTrainer | SvmTrainer,
    wanted: int,
    rounds: int,
    seed: int,
    state: Checkpoint,
    progress: Progress,
) -> Places:
    """Train on one half, take the best firings on the other as the new members, and swap."""
    halves = np.arange(0, len(pages), 2), np.arange(1, len(pages), 2)
    if saved := state.load():
        done, members = saved
    else:
        progress("Clustering patches", 0, 0)
        count = max(_CLUSTERS_A_DETECTOR * wanted, _FEWEST_CLUSTERS)
        random = np.random.default_rng(seed)
        done, members = 0, first_clusters(pages, halves[0], count, trainer.embed, random)
        state.save(done, members)
    for turn in range(done, rounds):
        if not len(members.cluster):
            break
        stage, half = f"Round {turn + 1} of {rounds}", halves[1 - turn % 2]
        weights, bias = trainer.fit(members.features(pages), members, turn % 2, stage, progress)
        scores, windows = fire(pages[half[0] :: 2], weights, stage, progress)
        firings = _top_firings(scores, windows, _MEMBERS)
        strong = (
            scores[firings.page, firings.cluster] + bias[firings.cluster] >= trainer.lowest_firing
        )
        members = prune(firings._replace(page=half[firings.page]).take(strong))
        state.save(turn + 1, members)
    if not len(members.cluster):
        state.remove()
        raise ValueError("No patch recurs in these images. Add more, or try another patch size.")
    return members


def _top_firings(scores: np.ndarray, windows: np.ndarray, count: int) -> Places:
    page = np.argsort(-scores, axis=0, kind="stable")[:count].T
    cluster = np.repeat(np.arange(len(page)), page.shape[1])
    return Places(cluster, page.ravel(), windows[page.ravel(), cluster])


def _choose(
    pages: Sequence[Page],
    others: Sequence[Page] | None,
    weights: np.ndarray,
    bias: np.ndarray,
    trainer: LdaTrainer | SvmTrainer,
    wanted: int,
    progress: Progress,
) -> tuple[list[Callable[..., Detector]], Places]:
    """Return the best distinct detectors, still without levels and patches, and their firings."""
    scores, windows = fire(pages, weights, "Ranking", progress)
    scores += bias
    against = fire(others, weights, "Ranking on background", progress)[0] + bias if others else None
    quality = rank_scores(scores, against, trainer.lowest_firing)
    boxes = np.array([page.boxes[own] for page, own in zip(pages, windows, strict=True)])

    weights = weights.reshape(len(weights), *WINDOW, -1)
    cell = np.mean([page.cells.mean(0, dtype=float) for page in (others or pages)[:100]], axis=0)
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
    return detectors, _top_firings(scores[:, kept], windows[:, kept], PATCHES_KEPT)


def _patches(
    sources: Sequence[Source],
    features: Features,
    pages: Sequence[Page],
    best: Places,
    progress: Progress,
) -> list[list[Patch]]:
    """Cut out each detector's best firings, opening each image once."""
    image, boxes = np.array([pages[page].image for page in best.page]), best.boxes(pages)
    rows = {int(index): np.flatnonzero(image == index) for index in np.unique(image)}
    tasks = [(index, sources[index], boxes[own]) for index, own in rows.items()]
    cut = parallel_map(partial(_cut, features.channels), tasks, "Cutting out patches", progress)
    flat = [patch for own in cut for patch in own]
    flat = [flat[index] for index in np.argsort(np.concatenate(list(rows.values())))]
    return [flat[first : first + PATCHES_KEPT] for first in range(0, len(flat), PATCHES_KEPT)]


def _cut(channels: int, task: tuple[int, Source, np.ndarray]) -> list[Patch]:
    index, source, boxes = task
    scene, name = Scene(source, channels), source_name(source)
    return [
        Patch(index, name, tuple(clip(box, scene.shape).tolist()), scene.thumbnail(box, PATCH_SIDE))
        for box in boxes
    ]
