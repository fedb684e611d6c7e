"""``python -m napari_sleuth.demo``: all three tools on a sample, with the live-wire left on."""

import argparse

import napari
from qtpy.QtTest import QTest

from .viewer.detect.learning import train_from_shapes
from .viewer.finding import outline_rest
from .viewer.search.actions import find_similar, index_images
from .viewer.trace.commands import add_contour, trace
from .widgets.docks import open_panel

TWO_CLICKS = [(156, 347), (217, 347)]


def main() -> None:
    """Open the window, or save a picture of it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save a picture of the window and exit")
    screenshot = parser.parse_args().screenshot
    viewer = napari.Viewer()
    viewer.window.resize(1340, 760)
    (coins,) = viewer.open_sample("napari-sleuth", "coins")
    open_panel(viewer, "Trace")

    example = add_contour(viewer, TWO_CLICKS)
    train_from_shapes(viewer, example, coins)
    viewer.layers[-1].visible = False  # the boxes, which the outlines are about to replace
    objects = outline_rest(viewer, coins, example)
    index_images(viewer, objects)
    find_similar(viewer, example)
    trace(viewer, coins, objects)
    QTest.qWait(300)  # the docks take their share of the window
    viewer.reset_view()
    if screenshot is None:
        napari.run()
    else:
        viewer.screenshot(screenshot, canvas_only=False, flash=False)
        viewer.close()
        print(f"Saved {screenshot}")


if __name__ == "__main__":
    main()
