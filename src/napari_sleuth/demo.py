"""``python -m napari_sleuth.demo``: 20 images to one table from three outlines, left to review."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
from qtpy.QtTest import QTest

from .samples.nuclei import write_nuclei
from .viewer.project.commands import run_project, show_project
from .viewer.project.guide import EXAMPLES
from .viewer.project.tables import follow_image
from .viewer.trace.commands import add_contour
from .widgets.docks import open_panel
from .widgets.results import open_results


def main() -> None:
    """Open the window, or save a picture of it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save a picture of the window and exit")
    screenshot = parser.parse_args().screenshot
    viewer = napari.Viewer()
    viewer.window.resize(1340, 760)
    session = open_panel(viewer, "Project").session
    with TemporaryDirectory() as folder:
        nuclei = write_nuclei(plate := Path(folder, "sample nuclei"))
        show_project(viewer, plate).channels = "DAPI"  # only some nuclei show in GFP
        for nucleus in nuclei[session.name][:EXAMPLES]:
            add_contour(viewer, nucleus.exterior.coords[:-1][::11])  # three clicks
        run_project(viewer)
        follow_image(viewer)
        open_results(viewer).wait()
        session.review()
        QTest.qWait(500)  # the docks take their share of the window
        viewer.reset_view()
        if screenshot is None:
            napari.run()
        else:
            viewer.screenshot(screenshot, canvas_only=False, flash=False)
            print(f"Saved {screenshot}")
        session.close()


if __name__ == "__main__":
    main()
