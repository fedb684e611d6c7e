"""Trace a coin in a real window, with a copy of the plugin that was installed elsewhere."""

import sys

import napari

import napari_sleuth

assert napari_sleuth.__file__.startswith(sys.prefix), napari_sleuth.__file__
viewer = napari.Viewer()
viewer.open_sample("napari-sleuth", "coins")
napari_sleuth.trace(viewer).stop()
area = napari_sleuth.add_contour(viewer, [(156, 347), (217, 347)]).features["area"][0]
assert 2900 < area < 3200, area  # the coin is 62 pixels across
for name in ("Detect", "Search"):
    viewer.window.add_plugin_dock_widget("napari-sleuth", name)
viewer.close()
print(f"Traced a coin of {area:.0f} square pixels")
