"""Generated films and volumes, whose true objects are known. Each seed gives another kind."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage import draw


def film(seed, frames=12, side=256):
    """Return the image, labels and parents of cells that wander, flow, drift and divide."""
    rng = np.random.default_rng(seed)
    radius, crowding = rng.uniform(4, 11), rng.uniform(0.05, 0.35)
    speed, persistence = radius * rng.uniform(0.05, 0.45), rng.choice([0, 0.5, 0.9])
    swirl, jolt = radius * rng.choice([0, 0.4]), radius * rng.choice([0, 0, 0.7])
    dividing, variety, wobble = (
        rng.choice([0, 0.01, 0.03]),
        rng.uniform(0.05, 0.4),
        rng.uniform(0.01, 0.05),
    )
    wide = side + 8 * radius
    count = int(crowding * wide**2 / (np.pi * radius**2)) + 2
    places, moves = (
        rng.uniform(-4 * radius, side + 4 * radius, (count, 2)),
        rng.normal(0, speed, (count, 2)),
    )
    # The logarithms of radius, aspect and brightness, the angle, and the age.
    cells = rng.normal([np.log(radius), 0.3, 0, 0, 50], [0.15, 0.2, variety, 2, 0], (count, 5))
    names, parents = np.arange(count) + 1, {}
    images, labels = np.zeros((frames, side, side)), np.zeros((frames, side, side), int)
    for frame in range(frames):
        for mother in np.flatnonzero((rng.random(len(names)) < dividing) & (cells[:, 4] > 8)):
            angle = rng.uniform(0, 2 * np.pi)
            apart = (
                np.exp(cells[mother, 0])
                * rng.uniform(0.7, 1.4)
                * np.array([np.sin(angle), np.cos(angle)])
            )
            cells[mother] += (
                rng.uniform(-0.5, -0.25),
                0,
                rng.normal(0.1, 0.1),
                0,
                -cells[mother, 4],
            )
            cells = np.vstack([cells, cells[mother] + rng.normal(0, [0.05, 0.1, 0.05, 0.5, 0])])
            places, moves = (
                np.vstack([places, places[mother] + apart]),
                np.vstack([moves, moves[mother]]),
            )
            places[mother] -= apart
            daughters = names.max() + np.array([1, 2])
            parents |= dict.fromkeys(daughters.tolist(), int(names[mother]))
            names = np.append(names, daughters[1])
            names[mother] = daughters[0]
        places = _pushed_apart(places, np.exp(cells[:, 0]), 3 if frame else 15)
        for name, place, (size, aspect, light, angle, _) in zip(names, places, cells, strict=True):
            radii = np.exp(size + np.array([aspect, -aspect]) / 2 + rng.normal(0, wobble, 2))
            inside = draw.ellipse(*place, *radii, (side, side), angle)
            labels[frame][inside] = name
            images[frame][inside] = 100 * np.exp(light + rng.normal(0, wobble) - 0.02 * frame)
        moves = persistence * moves + np.sqrt(1 - persistence**2) * rng.normal(
            0, speed, moves.shape
        )
        places = places + moves + swirl * np.sin(places[:, ::-1] / 70) + rng.normal(0, jolt, 2)
        cells += rng.normal([0, 0, 0, 0, 1], [0.01, 0.03, 0.02, 0.15, 0], cells.shape)
        cells[:, 0] += 0.04 * (cells[:, 4] < 8)
    return _imaged(images, rng.uniform(2, 20), rng), labels, parents


def volume(seed, planes=48, side=96):
    """Return the image, labels and spacing of bent ellipsoids, which press on each other."""
    rng = np.random.default_rng(seed)
    radius, crowding = rng.uniform(6, 12), rng.uniform(0.1, 0.7)
    spacing = np.array([radius * rng.uniform(0.1, 0.3), 1, 1])
    stretch, variety = rng.choice([0.1, 0.25, 0.5]), rng.uniform(0.05, 0.4)
    shape = np.array([planes, side, side])
    count = int(crowding * np.prod(shape * spacing) / (4.2 * radius**3)) + 2
    radii = radius * np.exp(rng.normal(0, 0.15, count))
    centres = _pushed_apart(
        rng.uniform(0, shape * spacing, (count, 3)), radii * rng.uniform(0.8, 1.1), 20
    )
    if seed % 3 == 0:  # piles, each object squarely on the last
        stretch, third = stretch / 3, count // 3
        for upper in range(third, count if third else 0):
            down = (radii[upper] + radii[upper - third]) * rng.uniform(0.75, 1.05)
            centres[upper] = centres[upper - third] + (down, *rng.normal(0, 0.07 * radius, 2))
        centres[:, 0] -= 2 * radius
    bends = [
        ndimage.zoom(
            rng.normal(0, radius * rng.uniform(0, 0.5) * stretch, (8, 8, 8)), shape / 8, order=1
        )
        for _ in range(3)
    ]
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing + np.stack(bends, -1)
    labels, depth = np.zeros(shape, int), np.ones(shape)
    for name, (centre, size) in enumerate(zip(centres, radii, strict=True), 1):
        axes = rng.normal(0, stretch, 3)
        axes = size * np.exp(axes - axes.mean())
        reach = (axes.max() + 3) * np.array([[-1], [1]])
        box = tuple(map(slice, *((centre + reach) / spacing).clip(0).astype(int)))
        turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        distance = np.linalg.norm((points[box] - centre) @ turn / axes, axis=-1)
        labels[box][distance < depth[box]] = name
        depth[box] = np.minimum(depth[box], distance)
    image = np.append(0, 100 * np.exp(rng.normal(0, variety, count)))[labels]
    if seed % 4 == 0:  # a stain of membranes
        image = 100 * (ndimage.morphological_gradient(labels, 2) > 0) + 10.0
    image = ndimage.gaussian_filter1d(image, rng.uniform(1, 3) / spacing[0], axis=0)
    return _imaged(image, rng.uniform(2, 30), rng), labels, spacing


def as_found(truth, rng, missed=0.0, ragged=0.0):
    """Return labels that mean nothing between planes, with some missed, warped or shrunk."""
    planes = []
    for plane in truth:
        if ragged:
            shifts = ndimage.gaussian_filter(
                rng.normal(0, 14 * ragged, (2, *plane.shape)), (0, 4, 4)
            )
            plane = ndimage.map_coordinates(
                plane, np.indices(plane.shape) + shifts, order=0, mode="nearest"
            )
            shrunk = rng.random(truth.max() + 1) < 0.4 * ragged
            plane = plane * ~(shrunk[plane] & (ndimage.morphological_gradient(plane, 3) > 0))
        planes.append(plane * (rng.random(truth.max() + 1) >= missed)[plane])
    found = [np.append(0, rng.permutation(truth.max()) + 1)[plane] for plane in planes]
    return np.array(found), np.array(planes)


def _pushed_apart(places, radii, rounds):
    for _ in range(rounds):
        first, second = KDTree(places).query_pairs(2 * radii.max(), output_type="ndarray").T
        apart = places[first] - places[second]
        distances = np.linalg.norm(apart, axis=1) + 1e-9
        push = apart * ((radii[first] + radii[second] - distances).clip(0) / distances / 2)[:, None]
        np.add.at(places, first, push)
        np.add.at(places, second, -push)
    return places


def _imaged(planes, noise, rng):
    blurred = ndimage.gaussian_filter(planes, (0, 1, 1))
    return (blurred + rng.normal(100, noise, planes.shape)).astype(np.float32)
