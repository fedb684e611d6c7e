"""Reaching a panel from the console."""

from typing import Any

import napari


def open_panel(viewer: napari.Viewer, name: str) -> Any:
    """Return the plugin's panel of that name, opened and in front."""
    dock, panel = viewer.window.add_plugin_dock_widget("napari-sleuth", name, tabify=True)
    dock.show()
    dock.raise_()
    return panel
