"""``python -m napari_sleuth.demo``: napari on a sample, with the live-wire ready."""

import argparse

import napari

from .viewer.trace.commands import add_contour
from .widgets.trace import trace

# Two or three clicks on each of some coins.
ANCHORS = [[(156, 347), (217, 347)], [(233, 172), (288, 172)], [(16, 334), (72, 334)]]


def main() -> None:
    """Open the window, or save a picture of it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save a picture of the window and exit")
    screenshot = parser.parse_args().screenshot
    viewer = napari.Viewer()
    viewer.window.resize(1280, 760)
    viewer.open_sample("napari-sleuth", "coins")
    for anchors in ANCHORS:
        add_contour(viewer, anchors)
    trace(viewer)
    if screenshot is None:
        napari.run()
    else:
        viewer.screenshot(screenshot, canvas_only=False, flash=False)
        viewer.close()
        print(f"Saved {screenshot}")


if __name__ == "__main__":
    main()
