"""Score "outline a few, get them all" on real images, beside a watershed and a random forest.

A data set is a folder with `images/`, `labels/` of label images as PNG under the same names, and
perhaps `roi/` of the regions that were annotated. The protocols:

three    Three typical outlines of an image are given, and the score is on its other objects.
taught   After three outlines come four rounds of five corrections on two images: a missed object is
         outlined, or a false one marked wrong. The score is on four other images.
random   As `three`, on every image with ten objects or more, and with any three of them.
speed    Seconds to train, to train again after one more outline, and to find on an image.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import draw, feature, filters, measure, segmentation
from sklearn.ensemble import RandomForestClassifier

from napari_sleuth import train_finder
from napari_sleuth.finder.scoring import fitted

IMAGES, ROUNDS, FIXES = 4, 4, 5


def typical_area(given):
    return np.median([region.area for labels in given for region in measure.regionprops(labels)])


def without_specks(labels, area):
    return labels * (np.bincount(labels.ravel()) > area / 5)[labels]


def watershed(images, given, wrong):
    """Otsu's threshold and a watershed, with the objects' size and polarity from the examples."""

    def bright(image):
        grey = filters.gaussian(np.atleast_3d(image).mean(axis=2), 1)
        return grey > filters.threshold_otsu(grey)

    def find(image):
        depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(bright(image) ^ dark))
        peaks = feature.peak_local_max(
            filters.gaussian(depth, 1), apart, labels=depth > 0, exclude_border=False
        )
        markers = np.zeros(depth.shape, int)
        markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
        return without_specks(segmentation.watershed(-depth, markers, mask=depth > 0), area)

    dark, area = bright(images[0])[given[0] > 0].mean() < 0.5, typical_area(given)
    apart = max(int(np.sqrt(area / np.pi)), 2)
    return find


def forest(images, given, wrong):
    """A pixel classifier as in ilastik, of interior, boundary and surround."""

    def describe(image):
        low, high = np.percentile(image, (1, 99), axis=(0, 1))
        scaled = np.atleast_3d((image - low) / np.maximum(high - low, 1e-9))
        return feature.multiscale_basic_features(scaled, sigma_min=1, sigma_max=8, channel_axis=-1)

    def find(image):
        described = describe(image)
        chances = model.predict_proba(described.reshape(-1, described.shape[2]))
        interior = chances[:, list(model.classes_).index(2)].reshape(image.shape[:2])
        cores = ndimage.label(filters.gaussian(interior, 1) > 0.5)[0]
        return segmentation.expand_labels(without_specks(cores, area), 1)

    rows, classes, area = [], [], typical_area(given)
    for image, labels, mistakes in zip(images, given, wrong, strict=True):
        kinds = np.where(segmentation.expand_labels(labels, 6) + mistakes > 0, 1, 0)
        kinds[labels > 0], kinds[segmentation.find_boundaries(labels)] = 2, 3
        rows.append(describe(image)[kinds > 0])
        classes.append(kinds[kinds > 0])
    step = max(sum(map(len, classes)) // 20_000, 1)
    model = RandomForestClassifier(30, min_samples_leaf=5, random_state=0, n_jobs=-1)
    model.fit(np.concatenate(rows)[::step], np.concatenate(classes)[::step])
    return find


def ours(images, given, wrong):
    finder = train_finder(images, [*map(outlines_of, given)], [*map(outlines_of, wrong)])
    return lambda image: paint(finder.find(image)["outline"], image.shape[:2])


def outlines_of(labels):
    masks = (np.pad(labels == label, 1) for label in np.unique(labels)[1:])
    return [max(measure.find_contours(mask), key=len) - 1 for mask in masks]


def paint(outlines, shape):
    labels = np.zeros(shape, int)
    for label, outline in reversed(list(enumerate(outlines, 1))):
        labels[draw.polygon(*outline.T, shape)] = label
    return labels


def read_set(dataset, fewest):
    """Yield each image that has enough objects, with its labels and the region annotated."""
    for file in sorted((dataset / "images").iterdir()):
        truth, roi = (dataset / kind / f"{file.stem}.png" for kind in ("labels", "roi"))
        if len(np.unique(truth := np.array(Image.open(truth)).astype(int))) > fewest:
            image = tifffile.imread(file) if file.suffix == ".tif" else np.array(Image.open(file))
            yield image, truth, np.array(Image.open(roi)) > 0 if roi.exists() else truth >= 0


def shuffled(dataset):
    items = list(read_set(dataset, 8))
    return [items[i] for i in np.random.default_rng(0).permutation(len(items))]


def examples(truth, rng, count=3):
    """Pick objects as a user does: clear of the border, and not among the smallest quarter."""
    whole = np.unique(segmentation.clear_border(truth))[1:]
    whole = whole if len(whole) >= 4 else np.unique(truth)[1:]
    areas = np.bincount(truth.ravel())[whole]
    whole = whole[areas >= np.percentile(areas, 25)]
    return truth * np.isin(truth, rng.choice(whole, min(count, len(whole)), replace=False))


def compare(found, truth, roi, given, least=0.5):
    """Return the area ratio of each match, and the false and missed labels, less the given ones."""
    common = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(common, (found[roi], truth[roi]), 1)
    found_areas, true_areas = np.bincount(found.ravel()), common.sum(axis=0)
    matched = common / np.maximum(found_areas[:, None] + true_areas - common, 1) > least
    known, half = np.unique(given)[1:], found_areas / 2
    counted = (common.sum(axis=1) > half) & (common[:, known].sum(axis=1) <= half)
    wanted = true_areas > 0
    counted[0] = wanted[0] = wanted[known] = False
    matched &= counted[:, None] & wanted
    mine, theirs = np.nonzero(matched)
    false, missed = counted & ~matched.any(axis=1), wanted & ~matched.any(axis=0)
    return found_areas[mine] / true_areas[theirs], np.flatnonzero(false), np.flatnonzero(missed)


def scores(*case):
    row = {}
    for least in (0.5, 0.75):
        ratios, false, missed = compare(*case, least)
        row[f"F1 at {least}"] = 2 * len(ratios) / (2 * len(ratios) + len(false) + len(missed))
        row.setdefault("area bias", np.median(ratios) - 1 if len(ratios) else np.nan)
    return row


def three(dataset, tool):
    rng = np.random.default_rng(1)
    for image, truth, roi in shuffled(dataset)[:IMAGES]:
        given = examples(truth, rng)
        yield scores(tool([image], [given], [0 * given])(image), truth, roi, given)


def random(dataset, tool):
    rng = np.random.default_rng(1)
    for image, truth, roi in read_set(dataset, 10):
        given = truth * np.isin(truth, rng.choice(np.unique(truth)[1:], 3, replace=False))
        yield scores(tool([image], [given], [0 * given])(image), truth, roi, given)


def taught(dataset, tool):
    rng, items = np.random.default_rng(2), shuffled(dataset)
    images, given = [item[0] for item in items[:2]], [examples(items[0][1], rng), 0 * items[1][1]]
    wrong = [0 * labels for labels in given]
    for turn in range(1, ROUNDS + 1):
        image, truth, roi = items[at := turn % 2]
        found = tool(images, given, wrong)(image)
        _, false, missed = compare(found, truth, roi, given[at])
        # A bad outline of a real object is redrawn, not called wrong.
        errors = [(False, label) for label in false if np.mean(truth[found == label] > 0) < 0.2]
        errors += [(True, label) for label in missed]
        for is_missed, label in (errors[i] for i in rng.permutation(len(errors))[:FIXES]):
            if is_missed:
                given[at][truth == label] = label
            else:
                wrong[at][found == label] = wrong[at].max() + 1
    find = tool(images, given, wrong)
    for image, truth, roi in items[2 : 2 + IMAGES]:
        yield scores(find(image), truth, roi, 0 * truth)


def speed(dataset, tool):
    def timed(name, function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        row[name] = time.perf_counter() - start
        return result

    rng = np.random.default_rng(1)
    for number, (image, truth, _) in enumerate(shuffled(dataset)[:IMAGES]):
        row, given = {}, examples(truth, rng)
        if not number:  # to compile
            tool([image], [given], [0 * given])(image)
        timed("find", timed("train", tool, [image], [given], [0 * given]), image)
        if tool is ours:
            more = np.maximum(given, examples(truth - given, rng, 1))
            first = train_finder([image], [given])
            timed("train again", train_finder, [image], [more], start=first)
        yield row | {"train and find": row["train"] + row["find"]}


if __name__ == "__main__":
    protocols = {each.__name__: each for each in (three, taught, random, speed)}
    tools = {each.__name__: each for each in (watershed, forest, ours)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("protocol", choices=protocols)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--tools", choices=tools, nargs="+", default=["forest", "ours"])
    parser.add_argument(
        "--left-out", type=Path, help="use the scorers that fitting/scorer.py left in this folder"
    )
    arguments = parser.parse_args()
    for name in arguments.tools:
        means = {}
        for dataset in arguments.datasets:
            if arguments.left_out:
                fitted("scorer").update(np.load(arguments.left_out / f"without-{dataset.name}.npz"))
            rows = protocols[arguments.protocol](dataset, tools[name])
            means[dataset.name] = pd.DataFrame(rows).mean()
        table = pd.DataFrame(means).T
        table.loc["mean"] = table.mean()
        print(f"{name}\n{table.round(3).to_string()}\n", flush=True)
