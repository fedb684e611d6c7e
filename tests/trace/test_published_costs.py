from math import acos, hypot, pi, sqrt

import numpy as np
import pytest
from planted import texture
from scipy import ndimage

from napari_sleuth.livewire.channels import Channels
from napari_sleuth.livewire.grid import STEPS
from napari_sleuth.livewire.published import PublishedCosts, features, zero_crossings


def test_the_neighbour_nearer_zero_is_the_crossing():
    assert zero_crossings(np.array([[3.0, 1, -2, -5, 0.5, 4]])).tolist() == [[0, 1, 0, 0, 1, 0]]


def test_static_costs_match_the_formulas(rng):
    image = texture((60, 60)).astype(float)
    sigmas, shares = (5 / 6, 9 / 6), (0.45, 0.55)
    smooth = [ndimage.gaussian_filter(image, s, radius=int(3 * s), mode="nearest") for s in sigmas]
    f_z = sum(w * ~zero_crossings(ndimage.laplace(x)) for w, x in zip(shares, smooth, strict=True))
    gradients = np.array(
        [s * np.array(np.gradient(x)) for s, x in zip(sigmas, smooth, strict=True)]
    )
    sizes = np.hypot(gradients[:, 0], gradients[:, 1])

    def turned(pixel):
        dy, dx = gradients[sizes[:, *pixel].argmax(), :, *pixel]
        return np.array([dx, -dy]) / hypot(dy, dx)

    channels = Channels(image, (30, 30), opponents=False)
    levels = PublishedCosts(channels, np.array([(30, 30)]), training=False).levels(0, 0)
    for p, link in zip(rng.integers(8, 52, (300, 2)), rng.integers(8, size=300), strict=True):
        q, length = p + STEPS[link], hypot(*STEPS[link])
        unit = STEPS[link] / length * (1 if turned(p) @ STEPS[link] >= 0 else -1)
        f_d = 2 / (3 * pi) * (acos(turned(p) @ unit) + acos(unit @ turned(q)))
        f_g = (1 - sizes[:, *q].max() / sizes[..., 1:-1, 1:-1].max()) * length / sqrt(2)
        expected = 0.43 * f_z[*q] + 0.43 * f_d + 0.14 * f_g
        assert levels[*p, link] / 255 == pytest.approx(expected, abs=0.005)


def test_inside_and_outside_values_lie_across_the_edge():
    image = np.repeat([0.0, 1.0], 20) * np.ones((40, 1))
    values = features(Channels(image, (20, 20), opponents=False), 0, 0, 40, 40).values
    assert values[:, 20, 19].tolist() == [0, 1, 0]
