"""Make the picture of images.md. Needs a display."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from PIL import Image as Pillow
from qtpy.QtTest import QTest
from skimage import color, data

import napari_sleuth as sleuth
from napari_sleuth.widgets.docks import open_panel

stains = color.rgb2hed(data.immunohistochemistry())[..., [0, 2]].astype(np.float32)
image = sleuth.Image.from_array(stains, name="colon", channels=("Haematoxylin", "DAB"))
os.environ["NAPARI_SLEUTH_DATA"] = (scratch := TemporaryDirectory()).name
viewer = napari.Viewer()
viewer.window.resize(1280, 720)
sleuth.show_image(viewer, image)
sleuth.set_pixel_size(viewer, 0.5)
open_panel(viewer, "Trace")
QTest.qWait(1500)
viewer.reset_view()
QTest.qWait(500)
picture = Pillow.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture.save(Path(__file__).parents[1] / "images" / "images-channels.jpg", quality=88)
viewer.close()
