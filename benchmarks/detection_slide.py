"""Detect on generated pyramidal slides, and report time and peak memory by area."""

import resource
import tempfile
import time
from pathlib import Path

from retrieval_slide import write_slide
from skimage import data

from napari_sleuth import train_detectors
from napari_sleuth.images.slides import Slide

if __name__ == "__main__":
    detectors = train_detectors([data.immunohistochemistry()], [[(40, 60, 200, 220)]])
    for side in (9_500, 30_000):
        with tempfile.TemporaryDirectory() as folder:
            write_slide(file := Path(folder, "slide.tif"), side)
            start = time.perf_counter()
            hits = detectors.detect(Slide(file))
            seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{side:,}²: {len(hits):,} hits in {seconds:.0f} s, {peak} MB at most", flush=True)
