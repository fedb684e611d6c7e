"""Generated scenes of touching objects, in many shapes, packings and kinds of contrast."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

from napari_sleuth.finder.targets import RADIUS, depth_of

ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def between(rng, low, high):
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image, sigma):
    return cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), sigma)


def noise(rng, side, grain):
    """Return a smooth random field of unit variance."""
    cells = int(side / max(grain, 1)) + 3
    field = rng.standard_normal((cells, cells), np.float32)
    if grain <= 1:
        return field[:side, :side]
    wide = max(int(cells * grain), side)
    return cv2.resize(field, (wide, wide), interpolation=cv2.INTER_CUBIC)[:side, :side] * 1.15


def ridge(distance, width):
    return np.exp(-np.minimum((distance / width) ** 2, 20))


def family(rng):
    """Return a function that draws the vertices of one of a kind of shape, of about size one."""
    kind = rng.choice(["blob", "polygon", "rod", "worm", "star"], p=[0.42, 0.06, 0.15, 0.1, 0.27])
    stretch, rough = between(rng, 0.05, 0.9), between(rng, 0.01, 0.22)
    corners, blunt, length = rng.integers(3, 7), rng.choice([2, 2, 4, 12]), rng.random()

    def blob():
        waves = np.arange(2, 9)[:, None]
        ripples = rng.normal(0, rough, (7, 1)) * 2 / waves**1.2
        radii = np.exp((ripples * np.cos(waves * ANGLES + rng.uniform(0, 7, (7, 1)))).sum(0))
        angles = ANGLES
        if kind == "polygon":
            angles = (np.arange(corners) + rng.normal(0, rough, corners)) * 2 * np.pi / corners
            radii = 1.25
        if kind == "star":
            for arm in rng.uniform(0, 7) + np.pi * np.arange(rng.integers(1, 6)):
                turn = np.angle(np.exp(1j * (angles - arm - rng.normal(0, 0.7))))
                reach = rng.uniform(0.2, 0.8 + 2 * length)
                radii = radii + reach * np.exp(-abs(turn) / rng.uniform(0.1, 0.4))
            radii = radii * 0.8
        long = np.exp(min(abs(rng.normal(0, stretch / 2)), 0.7))
        return radii * np.cos(angles) * long + 1j * radii * np.sin(angles) / long

    def tube():
        aspect = (2 + 5 * length if kind == "rod" else 7 + 12 * length) * between(rng, 0.7, 1.4)
        width, along = (1.2 * aspect) ** -0.25, -np.cos(np.linspace(0, np.pi, 40))
        bend = rough if kind == "rod" else rng.uniform(0, 0.4 + 6 * rough)
        heading = bend * np.sin(along * rng.uniform(1, 4) + rng.uniform(0, 7))
        spine = np.cumsum(np.gradient(along) * np.exp(1j * heading)) * aspect * width
        cap = np.clip(1 - (1 - abs(along)) * (aspect if kind == "rod" else 1.8), 0, 1)
        side = 1j * np.exp(1j * heading) * width * (1 - cap**blunt) ** (1 / blunt)
        return np.r_[spine + side, (spine - side)[::-1]] - spine.mean()

    return kind, tube if kind in ("rod", "worm") else blob


def arrange(rng, side, radius):
    """Return a label image, and how many objects lie over each pixel."""
    kind, shape = family(rng)
    long, frame = kind in ("rod", "worm"), 70
    labels = np.zeros((side + 2 * frame,) * 2, np.int32)
    claim, layers = np.zeros((2, *labels.shape), np.float32)
    variety = between(rng, 0.04, 0.15) if long else between(rng, 0.07, 0.75)
    cover, clumping = rng.choice([0.1, 0.2, 0.35, 0.5, 0.7, 1.0]), rng.choice([0, 0.6, 0.95])
    overlap = between(rng, 0.02, 0.25 if long else 0.45)
    squeezed, aligned = rng.random() < 0.7, rng.random() < (0.65 if long else 0.2)
    headings = noise(rng, len(labels), 70) * 0.7 + rng.uniform(0, 7)
    count = int(np.clip(cover * side**2 / (np.pi * radius**2 * (1.6 if long else 1)), 3, 500))
    count = int(count / np.exp(variety**2))
    sizes = radius * np.exp(rng.normal(0, variety, count).clip(-1.1, 1.3))
    placed = []
    for size in np.sort(sizes)[::-1] if squeezed else sizes:
        points, heading = shape() * size, rng.uniform(0, 7)
        near = placed[rng.integers(len(placed))] if placed else None
        spot = complex(*rng.uniform(frame, frame + side, 2))
        if clumped := near is not None and rng.random() < clumping:
            spot = near
        if aligned:
            heading = headings[int(spot.imag), int(spot.real)] + rng.normal(0, 0.08)
        points = points * np.exp(1j * heading)
        half = int(min(abs(points).max() + 2, frame - 8))
        mask = np.zeros((2 * half + 1,) * 2, np.uint8)
        vertices = (np.c_[points.real, points.imag] + half) * 16
        cv2.fillPoly(mask, [vertices.astype(np.int32)], 1, shift=4)
        rows, columns = np.nonzero(mask)
        offsets = ((rows - half) * len(labels) + columns - half)[:: len(rows) // 60 + 1]
        # Of many places, take the nearest that is free enough.
        reach = np.linspace(0.5, 9, 160) ** 1.3 * size * (0.6 if clumped else 1)
        spots = spot + reach * np.exp(1j * rng.uniform(0, 7, len(reach)))
        ys, xs = np.clip([spots.imag, spots.real], frame - 6, frame + side + 5).astype(int)
        taken = (labels.ravel()[(ys * len(labels) + xs)[:, None] + offsets] > 0).mean(axis=1)
        if not len(free := np.flatnonzero(taken <= overlap)):
            continue
        y, x = ys[free[0]], xs[free[0]]
        box, depth = np.s_[y - half : y + half + 1, x - half : x + half + 1], depth_of(mask)
        mine = depth > (claim[box] if squeezed else 0)
        placed.append(complex(x, y))
        labels[box][mine], claim[box][mine] = len(placed), depth[mine]
        layers[box] += mask
    labels, layers = (array[frame:-frame, frame:-frame] for array in (labels, layers))
    if rng.random() < 0.3 and kind != "worm":
        labels = expand_labels(labels, rng.uniform(1, 2 if long else 6))
    if rng.random() < 0.4:
        grid = np.indices(labels.shape, np.float32)
        grain = between(rng, 4, 20)
        grid += [noise(rng, side, grain) * grain * rng.uniform(0.02, 0.1) for _ in range(2)]
        labels = ndimage.map_coordinates(labels, grid, order=0, mode="nearest")
        layers = ndimage.map_coordinates(layers, grid, order=0, mode="nearest")
    return labels, np.where(labels > 0, np.maximum(layers, 1), 0) if not squeezed else labels > 0


class Anatomy:
    """The parts of a scene's objects that a microscope might show."""

    def __init__(self, rng, labels, layers, radius):
        gap = rng.choice([0, 0, 0, 0.6, 1.1, 2.1], p=[0.25, 0.2, 0.2, 0.2, 0.1, 0.05])
        self.depth, self.level, self.nucleus = np.zeros((3, *labels.shape), np.float32)
        self.labels, self.layers = np.zeros_like(labels), layers.astype(np.float32)
        share, side = rng.uniform(0.3, 0.75), len(labels)
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            if box is None:
                continue
            box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
            depth = depth_of(labels[box] == label)
            depth = np.maximum(depth - (gap if depth.max() > 2.5 * gap else 0), 0)
            if (mask := depth > 0).sum() < 8:
                continue
            points, level = np.argwhere(mask), depth[mask] / depth.max()
            centre = points[np.argmax(level + rng.normal(0, 0.12, len(level)))]
            away = (points - centre) @ (np.eye(2) + rng.normal(0, 0.15, (2, 2)))
            size = share * (depth.max() + radius) / 2 * between(rng, 0.8, 1.2)
            self.nucleus[box][mask] = np.clip(size - np.hypot(*away.T), 0, 1) * (level > 0.1)
            self.labels[box][mask], self.level[box][mask] = label, level
            self.depth[box][mask] = depth[mask]
        self.inside = (self.labels > 0).astype(np.float32)
        self.away, nearest = ndimage.distance_transform_edt(self.labels == 0, return_indices=True)
        self.away = np.maximum(self.away - 0.5, 0).astype(np.float32)
        self.owner, self.side, self.radius = self.labels[tuple(nearest)], side, radius
        self.contact = np.clip(blur(self.inside, 1.5) * 3 - 2, 0, 1)
        self.clutter = self._clutter(rng)

    def _clutter(self, rng):
        """Return specks, scratches and large stains, which are not objects."""
        marks, side = np.zeros((self.side,) * 2, np.float32), self.side
        for _ in range(int(between(rng, 1, 60) * (side / 160) ** 2) * (rng.random() < 0.6)):
            size = int(between(rng, 0.5, 3) * self.radius / RADIUS * 16)
            centre = tuple(rng.integers(0, 16 * side, 2).tolist())
            cv2.circle(marks, centre, size, rng.uniform(0.2, 1.2), -1, shift=4)
        for _ in range(rng.integers(1, 8) * (rng.random() < 0.25)):
            steps = np.exp(1j * np.cumsum(rng.normal(0, 0.2, 30)) + 1j * rng.uniform(0, 7))
            line = np.cumsum(steps * rng.uniform(1, 6)) + complex(*rng.uniform(0, side, 2))
            line = np.c_[line.real, line.imag].astype(np.int32)
            cv2.polylines(marks, [line], False, rng.uniform(0.2, 1), 1)
        if rng.random() < 0.15:
            marks += blur(noise(rng, side, 90) > 0.7, between(rng, 0.6, 6)) * rng.normal(0, 1)
        return marks * (1 - self.inside * (rng.random() < 0.7))

    def each(self, rng, spread):
        """Return a factor that differs from object to object."""
        return np.exp(rng.normal(0, spread, self.labels.max() + 1)).astype(np.float32)[self.owner]

    def texture(self, rng, low=1, high=6):
        grain = between(rng, low, high)
        field = noise(rng, self.side, grain) + rng.random() * noise(rng, self.side, 2.3 * grain)
        kind = rng.integers(4)
        if kind == 0:
            return np.maximum(field - rng.uniform(0.5, 1.5), 0) * rng.choice([-3, 3])
        return 1.5 - 2 * abs(field) if kind == 1 else field

    def stroma(self, rng):
        """Return the tissue between objects: fibres, lumps and gaps."""
        grain = between(rng, 3, 14)
        field = noise(rng, self.side, grain) + 0.5 * noise(rng, self.side, grain / 2.5)
        if rng.random() < 0.5:
            grid = np.indices(field.shape, np.float32)
            bend = noise(rng, self.side, 50) * 12
            field = ndimage.map_coordinates(
                field, [grid[0] / 4, grid[1] + bend], order=1, mode="mirror"
            )
        return np.tanh(field * between(rng, 0.7, 3) + rng.normal(0, 0.7))

    def patchy(self, rng, most):
        return np.exp(noise(rng, self.side, between(rng, 5, 25)) * rng.uniform(0, most))


def render(rng, parts, style=None):
    """Return one channel of a scene, in one of the styles of light and electron microscopy."""
    styles = ["solid", "membrane", "sheath", "phase", "relief", "grain", "nuclei"]
    style = style or rng.choice(styles[:6], p=[0.36, 0.13, 0.08, 0.23, 0.14, 0.06])
    side, inside = parts.side, parts.inside

    def sometimes(chance, low, high):
        return (rng.random() < chance) * between(rng, low, high)

    dome = [inside, parts.level ** between(rng, 0.25, 1.2), np.tanh(parts.depth / 2)]
    body = dome[rng.integers(3)] * parts.each(rng, between(rng, 0.03, 0.45))
    if style in ("phase", "relief") and rng.random() < 0.5:
        # A cell that spreads is thick round its nucleus, and thin at its edge.
        body = body * (0.4 + 1.5 * blur(parts.nucleus, 2.5)) * parts.patchy(rng, 0.6)
    body = body * parts.patchy(rng, 0.3) * np.maximum(parts.layers, 1) ** rng.uniform(0, 0.7)
    rim = ridge(parts.depth + parts.away, between(rng, 0.8, 2.2)) * parts.patchy(rng, 0.8)
    rim = rim * (1 + parts.contact * rng.uniform(-0.7, 0.7)) * parts.each(rng, 0.2)
    grain = parts.texture(rng, 1, 4) * inside * parts.each(rng, 0.35) * parts.patchy(rng, 0.5)
    if rng.random() < 0.5:
        grain = grain * (0.3 + parts.level)
    nucleus = parts.nucleus * parts.each(rng, 0.3)
    organelles = nucleus * rng.normal(0, 0.6) * (rng.random() < 0.45)
    if rng.random() < 0.2:
        organelles = organelles + abs(nucleus - blur(nucleus, 1)) * rng.normal(0, 1.5)
    clutter = parts.clutter * rng.normal(0.3, 0.7)
    if style == "solid":
        image = body + organelles + grain * sometimes(0.75, 0.03, 0.3) + clutter
        image += rim * sometimes(0.5, 0.1, 0.9) * rng.choice([-1, -1, 1])
        image += blur(body, between(rng, 3, 12)) * sometimes(0.4, 0.2, 1) * rng.choice([-1, 1])
    elif style == "membrane":
        image = body * rng.normal(0, 0.25) - rim + organelles * 0.7 + clutter * 0.6
        image += grain * between(rng, 0.03, 0.35) - (1 - inside) * sometimes(0.4, 0.2, 1)
    elif style == "sheath":
        width = between(rng, 1.5, 6) * parts.each(rng, 0.25)
        coat = np.clip(width - parts.away, 0, 1) * (1 - inside) * parts.patchy(rng, 0.3)
        image = body * rng.normal(0.1, 0.25) - coat + grain * between(rng, 0.02, 0.2)
        image += clutter * 0.5 + sometimes(0.6, 0.05, 0.3) * parts.texture(rng, 3, 9) * (1 - inside)
    elif style == "phase":
        mass = body + organelles * 0.6 + grain * between(rng, 0.03, 0.35) + clutter * 0.5
        image = 2 * (mass - rng.uniform(0.7, 1) * blur(mass, between(rng, 1.3, 6)))
        image -= rim * sometimes(0.7, 0.15, 1.2) * parts.patchy(rng, 0.7)
    elif style == "relief":
        height = body + organelles * 0.5 + grain * between(rng, 0.04, 0.4) + clutter * 0.4
        height = blur(height - rim * sometimes(0.6, 0.1, 0.7), between(rng, 0.4, 1))
        (down, right), light = np.gradient(height), rng.uniform(0, 7)
        image = 3 * (down * np.cos(light) + right * np.sin(light)) + body * rng.normal(0, 0.25)
        image += rim * rng.normal(0, 0.3)
    elif style == "grain":
        image = grain * 0.4 + body * rng.normal(0, 0.2) + rim * rng.normal(0, 0.6) + organelles
    else:
        image = nucleus * (1 + 0.15 * grain) + body * sometimes(0.5, 0.03, 0.3)
    strength = np.sqrt((image[parts.away < 2] ** 2).mean()) if inside.any() else 0.1
    ground = parts.texture(rng, 1.5, 14) * parts.patchy(rng, 0.6) * sometimes(0.6, 0.03, 0.4)
    image = image / (strength + 1e-3) + ground * (1 - inside * rng.uniform(0.3, 1))
    if style in ("solid", "sheath") and rng.random() < 0.35:
        image += parts.stroma(rng) * between(rng, 0.15, 0.55) * (1 - inside)
    image = image * np.exp(noise(rng, side, 80) * rng.uniform(0, 0.35))
    image += noise(rng, side, between(rng, 30, 120)) * sometimes(0.6, 0.05, 0.6)
    image = blur(image, between(rng, 0.3, 1.3))
    if rng.random() < 0.3:
        image = np.tanh(image * rng.uniform(0.3, 0.8) + rng.normal(0, 0.4)) * 1.7
    return image + noise(rng, side, rng.choice([1, 1, 1.5, 2])) * between(rng, 0.01, 0.28)


def scene(rng, side=160):
    """Return three views of the same objects, three channels of one view, and the labels."""
    radius = RADIUS * between(rng, 0.7, 1.35)
    labels, layers = arrange(rng, side, radius)
    if rng.random() < 0.03:
        labels, layers = 0 * labels, 0 * layers
    parts = Anatomy(rng, labels, layers, radius)
    views = np.dstack([render(rng, parts) for _ in range(3)])
    channels = views.copy()
    if rng.random() < 0.5:
        channels[..., 1] = render(rng, parts, "nuclei")
    if rng.random() < 0.5:
        channels[..., 2] = channels[..., :2].mean(axis=2)
    if rng.random() < 0.4:
        channels = channels[..., :1] + channels @ rng.normal(0, 0.25, (3, 3))
    return views.astype(np.float32), channels.astype(np.float32), parts.labels
