"""Make the pictures and the animation of projects.md, with the mouse and keys. Needs a display."""

import os
import sys
import tempfile
from pathlib import Path

import napari
from PIL import Image

from napari_sleuth.samples.nuclei import write_nuclei

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
sys.path.append(str(ROOT / "tests" / "project"))
from project_window import Window, wait  # noqa: E402

frames = []


def shoot(seconds, name=None):
    wait(400)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    frames.append((picture.resize((960, 540), Image.Resampling.LANCZOS), seconds))
    if name:
        picture.save(IMAGES / f"{name}.jpg", quality=88)


with tempfile.TemporaryDirectory() as name:
    os.environ["NAPARI_SLEUTH_DATA"] = name
    nuclei = write_nuclei(plate := Path(name, "plate 1"))
    window = Window(viewer := napari.Viewer())
    with window.answer(plate):
        window.press("open")
    wait(2000)  # for the thumbnails
    shoot(1.5)
    window.press(window.panel.settings.boxes[1].native)  # only some nuclei show in GFP
    for nucleus in nuclei[window.session.name][:3]:
        window.trace(nucleus)
        shoot(0.8)
    window.press("rest")
    shoot(2)
    window.press("run")
    shoot(2)
    window.key("Y")
    shoot(1.2)
    for nucleus in nuclei[window.session.name]:
        if not any(x.geometry.contains(nucleus.centroid) for x in window.session.table.accepted()):
            window.click(nucleus.centroid.coords[0])
            shoot(1.2)
    window.choose("table", "Objects")
    wait(1500)
    with window.answer(plate / "nuclei.csv"):
        window.press("export")
    shoot(3)
    viewer.theme = "light"
    shoot(0, "project-table")
    window.session.close()
    viewer.close()

pictures, seconds = zip(*frames[:-1], strict=True)
palette = pictures[-1].quantize(128)
first, *rest = (x.quantize(palette=palette, dither=Image.Dither.NONE) for x in pictures)
durations = [round(1e3 * each) for each in seconds]
first.save(IMAGES / "project.gif", save_all=True, append_images=rest, duration=durations, loop=0)
