"""Random images, written in the layouts that microscopes and other programs use."""

from dataclasses import dataclass

import numpy as np
import tifffile
import zarr

NAMES = ("DAPI", "GFP", "Cy5", "TGF-β", "phase", "actin")
LAYOUTS = ("plain", "imagej", "ome", "zarr")


@dataclass
class Written:
    """A file, its (t, z, c, y, x) pixels, the order of its axes, and what it says of them."""

    path: object
    pixels: np.ndarray
    order: str
    names: tuple = ()
    pixel_size: tuple = (1, 1)
    unit: str = "pixel"
    orientation: int = 1

    @property
    def stored(self):
        kept = [axis for axis in "tzcyx" if axis in self.order]
        pixels = self.pixels[tuple(slice(None) if axis in kept else 0 for axis in "tzcyx")]
        return pixels.transpose([kept.index(axis) for axis in self.order])

    @property
    def axes(self):
        sizes = dict(zip("tz", self.pixels.shape, strict=False))
        return {axis: sizes[axis] for axis in self.order if axis in sizes}

    def plane(self, position):
        at = dict(zip(self.axes, position, strict=True))
        return np.squeeze(np.moveaxis(self.pixels[at.get("t", 0), at.get("z", 0)], 0, -1))


def write_random(folder, layout, seed):
    rng = np.random.default_rng([seed, LAYOUTS.index(layout)])

    def one_of(*options):
        return options[rng.integers(len(options))]

    sizes = {"t": one_of(1, 1, 2), "z": one_of(1, 3, 5), "c": seed % 6 + 1}
    dtype = np.dtype(one_of("u1", "u2", "f4"))
    shape = (*sizes.values(), *rng.integers(33, 50, 2))
    pixels = rng.uniform(0, 255 if dtype == "u1" else 4095, shape).astype(dtype)
    outer = [axis for axis in sizes if sizes[axis] > 1]
    order = "".join(outer if layout == "imagej" else rng.permutation(outer)) + "yx"
    if layout in ("plain", "zarr") and sizes["c"] > 1 and one_of(True, False):
        order = order.replace("c", "") + "c"
    file = Written(folder / ("a.zarr" if layout == "zarr" else "a.tif"), pixels, order)
    if layout != "plain":
        file.pixel_size, file.unit = (0.5, 0.25), one_of("µm", "nm")
        file.names = NAMES[: sizes["c"]] if sizes["c"] > 1 else ()
    if layout == "zarr":
        write_zarr(file, one_of(2, 3), one_of("c", "stain"))
        return file

    options = {"photometric": "minisblack", "byteorder": one_of("<", ">")}
    metadata = {"axes": order.upper()}
    if layout != "imagej":
        options |= one_of({}, {"compression": "zlib"}, {"tile": (16, 16)})
    if order.endswith("c"):
        options["planarconfig"] = "contig"
    elif dtype == "u1" and layout != "ome" and one_of(True, False):
        ramp = np.arange(256, dtype="u2") * 257
        options |= {"photometric": "palette", "colormap": np.array([ramp[::-1], ramp, 0 * ramp])}
    elif layout == "plain" and dtype.kind == "u" and one_of(True, False):
        options["photometric"] = "miniswhite"
    if layout == "plain":
        file.orientation = int(rng.integers(1, 9))
        options["extratags"] = [(274, "H", 1, file.orientation, True)]
    elif layout == "imagej":
        options |= {"imagej": True, "resolution": (4, 2), "truncate": one_of(True, False)}
        metadata |= {"unit": {"µm": "micron"}.get(file.unit, file.unit)}
        metadata |= {"Labels": [*file.names] * sizes["t"] * sizes["z"]} if file.names else {}
    else:
        options["ome"] = True
        metadata |= {"Channel": {"Name": file.names}} if file.names else {}
        for axis, size in zip("YX", file.pixel_size, strict=True):
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": file.unit}
    tifffile.imwrite(file.path, file.stored, metadata=metadata, **options)
    return file


def write_zarr(file, zarr_format=3, channel_axis="c"):
    unit = {"µm": "micrometer", "nm": "nanometer"}.get(file.unit)
    space = {"type": "space"} | ({"unit": unit} if unit else {})
    kinds = {"t": {"type": "time"}, "c": {"type": "channel", "name": channel_axis}}
    sizes = dict(zip("yx", file.pixel_size, strict=True))
    scale = {"type": "scale", "scale": [sizes.get(axis, 1) for axis in file.order]}
    pyramid = {
        "axes": [{"name": axis} | kinds.get(axis, space) for axis in file.order],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    known = {"multiscales": [pyramid], "omero": {"channels": [{"label": n} for n in file.names]}}
    group = zarr.open_group(file.path, mode="w", zarr_format=zarr_format)
    group.attrs.update({"ome": known} if zarr_format == 3 else known)
    stored = file.stored
    group.create_array("0", shape=stored.shape, dtype=stored.dtype)[:] = stored
