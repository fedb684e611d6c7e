"""Fit the weights that part objects in z (linking/volumes.py), on generated volumes alone."""

import generated_stacks as generated
import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_sleuth.linking import volumes
from napari_sleuth.linking.sections import Sections


def examples(seed):
    """Yield the features and the truth of the links of each chain, and of its true parts."""
    image, truth, spacing = generated.volume(seed)
    rng = np.random.default_rng(seed)
    for step, missed, ragged in [(1, 0, 0), (3, 0, 0), (1, 0.1, 0.7), (2, 0.05, 1), (4, 0, 0.4)]:
        _, planes = generated.as_found(truth[::step], rng, missed, ragged)
        linker, names = volumes.VolumeLinker(rng.choice([None, step * spacing[0]])), []
        for plane, pixels in zip(planes, image[::step], strict=True):
            linker.add(sections := Sections.of(plane, pixels))
            names += sections.keys.tolist()
        chains, depth = linker.chains()
        while chains:
            if len(chain := chains.pop()) < 2:
                continue
            true = np.diff(np.take(names, chain[:, volumes.OUTLINE].astype(int))) == 0
            yield volumes.describe(chain, depth), true
            if not true.all():
                chains += np.split(chain, [rng.choice(np.flatnonzero(~true)) + 1])


if __name__ == "__main__":
    found = [each for seed in range(60) for each in examples(seed)]
    features, truth = map(np.concatenate, zip(*found, strict=True))
    model = LogisticRegression(alpha=0.1, fit_intercept=False, max_iter=1000).fit(features, truth)
    print(f"WEIGHTS = np.array({model.coef_[0].round(2).tolist()})")
