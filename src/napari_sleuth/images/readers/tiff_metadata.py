"""Channel names and pixel sizes, where each kind of TIFF keeps them."""

import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPageSeries

from ..units import PIXEL, unit_symbol

# Coarser than this, a plain resolution is that of a screen or a printer.
LEAST_PIXELS_PER_CM = 1000


class Metadata(NamedTuple):
    """The (step, unit) along each axis, and the name and display colour of each channel."""

    steps: dict[str, tuple[Any, Any]]
    channels: tuple[str, ...] = ()
    colours: tuple[tuple[float, ...], ...] = ()


def describe(file: TiffFile) -> list[Metadata]:
    """Return what a file says of each of its series."""
    if file.series and file.series[0].kind == "ome":
        images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")
        if len(images) != len(file.series):  # some are in files that are missing, or are levels
            by_name = {image.get("Name"): image for image in reversed(images)}
            images = [by_name.get(series.name, images[0]) for series in file.series]
        return [_ome(image.findall("{*}Pixels")[0]) for image in images]
    return [(_imagej if file.is_imagej else _other)(file, series) for series in file.series]


def _ome(pixels: ElementTree.Element) -> Metadata:
    steps = {
        axis.lower(): (pixels.get(size := f"PhysicalSize{axis}"), pixels.get(f"{size}Unit", "µm"))
        for axis in "XYZ"
    }
    steps["t"] = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
    channels = pixels.findall("{*}Channel")
    packed = [int(channel.attrib["Color"]) for channel in channels if "Color" in channel.attrib]
    colours = tuple(tuple((rgba >> shift & 255) / 255 for shift in (24, 16, 8)) for rgba in packed)
    return Metadata(steps, tuple(channel.get("Name", "") for channel in channels), colours)


def _imagej(file: TiffFile, series: TiffPageSeries) -> Metadata:
    known = file.imagej_metadata or {}
    unit, (width, height) = known.get("unit"), _pixel_size(series)
    unit = None if unit_symbol(unit) == PIXEL else unit
    steps = {
        "x": (width, unit),
        "y": (height, known.get("yunit", unit)),
        "z": (known.get("spacing", 1), known.get("zunit", unit)),  # ImageJ leaves out a 1
        "t": (known.get("finterval"), known.get("tunit", "s")),
    }
    # Each page has a label. They name the channels if they repeat from plane to plane.
    count, labels = known.get("channels", 1), known.get("Labels", [])
    labels = [label.partition("\n")[0] for label in labels] if isinstance(labels, list) else []
    is_named = count > 1 and labels == labels[:count] * (len(labels) // count)
    is_named &= not any(re.match(r"c:\d+/\d+", label) for label in labels[:1])  # Bio-Formats'
    tables = known.get("LUTs", []) if count > 1 else []
    colours = tuple(tuple((table[:, -1] / 255).tolist()) for table in tables if table.ndim == 2)
    return Metadata(steps, tuple(labels[:count]) if is_named else (), colours)


def _other(file: TiffFile, series: TiffPageSeries) -> Metadata:
    page, (width, height) = series.keyframe, _pixel_size(series)
    if file.is_lsm:
        known = file.lsm_metadata or {}
        steps = {axis: (known[f"VoxelSize{axis.upper()}"] * 1e6, "µm") for axis in "xyz"}
        names = known.get("ChannelColors", {}).get("ColorNames", ())
        return Metadata(steps | {"t": (known.get("TimeIntervall"), "s")}, tuple(names))
    if file.is_svs and (microns := re.search(r"\|\s*MPP = (\d*\.?\d+)", page.description)):
        return Metadata({"x": (microns[1], "µm")})
    is_fine = page.resolutionunit == RESUNIT.CENTIMETER and width <= 1 / LEAST_PIXELS_PER_CM
    steps = {"x": (width * 1e4, "µm"), "y": (height * 1e4, "µm")} if is_fine else {}
    if series.kind == "qpi" and "C" in series.axes:
        pages = [each.aspage().description for each in series if each is not None]
        return Metadata(steps, tuple(ElementTree.fromstring(x).findtext("Name", "") for x in pages))
    return Metadata(steps)


def _pixel_size(series: TiffPageSeries) -> list[float]:
    """Return the (width, height) of a pixel, from the pixels per unit."""
    ratios = [series.keyframe.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "XY"]
    # Further digits come from storing the inverse as a fraction.
    return [float(f"{units / pixels:.6g}") if pixels else 0.0 for pixels, units in ratios]
