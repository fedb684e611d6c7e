from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy import ndimage
from skimage.measure import regionprops_table

from napari_sleuth.images import Image
from napari_sleuth.objects import (
    Object,
    from_labels,
    from_shape,
    intensity,
    measure,
    paint,
    profiles,
    summarise,
    with_units,
    without_blanks,
)

SAME = {
    "area": "area",
    "pixels": "num_pixels",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "solidity": "solidity",
}
INTENSITIES = {"mean": "mean", "sd": "std", "min": "min", "max": "max"}


def image_of(pixels, size=(1, 1), channels=("DAPI",), axes="yx"):
    return Image.from_array(pixels, axes, channels=channels, pixel_size=size, unit="µm")


@pytest.mark.parametrize("seed", range(12))
def test_values_agree_with_regionprops(seed, monkeypatch):
    monkeypatch.setattr(intensity, "BLOCK", 16)
    rng = np.random.default_rng(seed)
    labels, _ = ndimage.label(ndimage.gaussian_filter(rng.normal(size=(50, 60)), seed % 4) > 0.03)
    labels = labels % 23  # so that some are in parts
    pixels = rng.integers(0, 4096, (50, 60, 2)).astype([">u2", "f4", "u2"][seed % 3])
    size = (0.5, 0.5) if seed < 8 else (0.3, 0.8)
    objects = [Object(outline, id=id) for id, outline in from_labels(labels).items()]
    ours = measure(objects, image_of(pixels, size, ("DAPI", "GFP"), "yxc"))
    same = SAME | ({"perimeter": "perimeter"} if seed < 8 else {})
    asked = [*same.values(), *(f"intensity_{x}" for x in INTENSITIES.values()), "bbox", "centroid"]
    theirs = regionprops_table(labels, pixels.astype(float), asked, spacing=size)
    same |= {f"{a}_GFP": f"intensity_{b}-1" for a, b in INTENSITIES.items()}
    for name, other in same.items():
        np.testing.assert_allclose(ours[name], theirs[other], atol=1e-6, err_msg=name)
    np.testing.assert_allclose(ours.row * size[0], theirs["centroid-0"])
    np.testing.assert_allclose(
        ours.sum_DAPI, ndimage.sum(pixels[..., 0].astype(float), labels, ours.id)
    )
    edges = np.c_[[theirs[f"bbox-{side}"] for side in range(4)]].T == (0, 0, 50, 60)
    assert ours.on_border.tolist() == edges.any(axis=1).tolist()


def test_area_mask_and_mean_agree_and_stop_at_the_border():
    pixels = np.arange(900.0).reshape(30, 30)
    square, over, outside = (Object(shapely.box(x, x, x + 10, x + 10)) for x in (10, 24.5, 50))
    table = measure([square, over, outside], image_of(pixels, (2, 3)))
    assert table.area.tolist() == [600, 150, 0] and table.pixels.tolist() == [100, 25, 0]
    assert table.mean_DAPI[0] == pixels[paint([square], (30, 30)) > 0].mean()
    assert table.perimeter[0] == 2 * 9 * (2 + 3)
    assert table.on_border.tolist() == [False, True, True] and np.isnan(table.mean_DAPI[2])
    pixels[10] = np.nan
    assert measure([square], image_of(pixels)).mean_DAPI[0] == pixels[11:20, 10:20].mean()


@pytest.mark.parametrize(("sigma", "sign"), [(1.5, 1), (3, -1), (9, 1)])
def test_a_path_gets_length_width_and_a_profile(sigma, sign):
    rows, columns = np.mgrid[:200, :200]
    line = 500 + sign * 100 * np.exp(-((rows - columns) ** 2) / 2 / (2 * sigma**2))
    noise = np.random.default_rng(0).normal(0, (50, 5), (200, 200, 2))
    image = image_of(np.dstack([0 * line, line]) + noise, (0.5, 0.5), ("noise", "actin"), "yxc")
    path = from_shape([(60, 60), (140, 140)], "path", id=4)
    row = measure([path], image).iloc[0]
    assert row.length == pytest.approx(40 * 2**0.5) and np.isnan(row.area)
    assert row.width == pytest.approx(2.355 * sigma * 0.5, rel=0.08)
    assert np.isnan(measure([path], image_of(noise[..., 0])).width[0])
    ramp = with_units(profiles([path], image_of(rows, (0.5, 0.5))), image)
    np.testing.assert_allclose(ramp.DAPI, 60 + ramp["distance (µm)"] * 2**0.5)
    assert len(ramp) == 114 and set(ramp.id) == {4}


def test_a_slide_is_read_only_where_the_objects_are():
    read = []

    class Slide:
        shape, dtype, ndim = (200_000, 200_000), np.dtype("u1"), 2

        def __getitem__(self, window):
            read.append(np.broadcast_to(np.uint8(3), self.shape)[window])
            return read[-1]

    objects = [Object(shapely.box(x, x, x + 10, x + 10)) for x in (5, 1020, 190_000)]
    assert measure(objects, image_of(Slide())).sum_DAPI.tolist() == [300] * 3
    assert sum(block.size for block in read) < 2 * intensity.BLOCK**2


def test_a_summary_has_every_plane_and_headings_have_units():
    image = image_of(np.arange(3)[:, None, None] * np.ones((3, 30, 30)), (2, 2), axes="zyx")
    cell = Object(shapely.box(1, 1, 6, 6), (2,), label="cell", properties={"area": 7})
    table = measure([cell, replace(cell, plane=(0,), label="dust"), cell], image)
    assert table[["z", "mean_DAPI", "area_imported"]].values.tolist() == [
        [2, 2, 7],
        [0, 0, 7],
        [2, 2, 7],
    ]
    summary = without_blanks(with_units(summarise(table, image), image))
    assert list(summary) == [
        "z",
        "class",
        "count",
        "total_area (µm²)",
        "average_area (µm²)",
        "mean_DAPI",
    ]
    assert summary.values[:, :4].tolist() == [
        [0, "dust", 1, 100],
        [1, "", 0, 0],
        [2, "cell", 2, 200],
    ]
    assert summarise(measure([], image), image)["count"].tolist() == [0, 0, 0]
