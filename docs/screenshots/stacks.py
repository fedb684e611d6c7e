"""Make the picture of stacks.md, from a generated film. Needs a display."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from scipy import ndimage
from skimage import draw

import napari_sleuth as sleuth
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.results import open_results

FRAMES, SHAPE, RADIUS = 14, (300, 600), 12

rng = np.random.default_rng(0)
starts = rng.normal(np.indices((3, 6)).reshape(2, -1).T * 92 + (58, 70), 7)
moves = ndimage.gaussian_filter1d(rng.normal(0, 6, (FRAMES, *starts.shape)), 2, axis=0)
paths, film = starts + moves.cumsum(0) - moves.sum(0) / 2, np.zeros((FRAMES, *SHAPE))
for frame, centres in zip(film, paths, strict=True):
    for centre in centres:
        frame[draw.disk(centre, RADIUS, shape=SHAPE)] = 120
film = rng.normal(ndimage.gaussian_filter(film + 30, (0, 1.5, 1.5)), 6).astype(np.uint8)

os.environ["NAPARI_SLEUTH_DATA"] = (scratch := TemporaryDirectory()).name
viewer = napari.Viewer()
viewer.window.resize(1280, 740)
panel = open_panel(viewer, "Trace")
viewer.add_image(film, name="film")
viewer.dims.set_point(0, FRAMES - 1)
for centre in paths[-1, :3]:
    sleuth.add_contour(viewer, centre + RADIUS * np.array([(-1, 0), (0, 1), (1, 0), (0, -1)]))
actions = panel.outline_actions
actions.along.value, actions.scope.value = "t", True
for text in ("Outline the rest", "Whole objects"):
    actions.buttons[text].native.click()
    panel.jobs.wait()
open_results(viewer).wait()
QTest.qWait(300)
viewer.reset_view()
QTest.qWait(1200)
picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture.save(Path(__file__).parents[1] / "images" / "stacks-tracks.jpg", quality=88)
viewer.close()
