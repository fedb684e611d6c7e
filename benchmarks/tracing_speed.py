"""Time the live-wire beside OpenCV's, on lazy images, and in a real window (use xvfb-run)."""

import tempfile
import time
from functools import partial
from pathlib import Path

import mouse
import numpy as np
from measuring import in_new_process, median_ms, peak_mb
from skimage import data
from tracing import OpenCV

from napari_sleuth import LiveWire
from napari_sleuth.livewire.wire import compile_kernels

PICTURES = ("astronaut", "coffee", "immunohistochemistry")


def mosaic(name, side):
    picture = getattr(data, name)()
    return np.pad(picture, ((0, side), (0, side), (0, 0)), "symmetric")[:side, :side].copy()


def wires(image, anchor, targets, make_tool):
    tool = make_tool(image)
    tool.anchor(anchor)
    return [tool.path_to(target) for target in targets]


def beside_opencv():
    corners = [(0, 0), (0, 1023), (1023, 0), (1023, 1023)]
    for job, side, targets in (("first wire", 2048, [(1123, 1123)]), ("corners", 1024, corners)):
        for name in PICTURES:
            trace = partial(wires, mosaic(name, side), (side // 2, side // 2), targets)
            theirs, ours = median_ms(trace, [OpenCV] * 3), median_ms(trace, [LiveWire] * 9)
            print(f"{job:10} {name:20} OpenCV {theirs:5.0f} ms  ours {ours:5.1f} ms", end="")
            print(f"  {theirs / ours:5.1f}×")


def lazy(kind, side):
    """Run in a process of its own, so that the peak memory is this job's."""
    import dask.array as da
    import zarr

    compile_kernels()
    chunk, shape, chunks = mosaic("astronaut", 512), (side, side, 3), (512, 512, 3)
    centre = side // 1024 * 512
    with tempfile.TemporaryDirectory() as folder:
        image = zarr.open(Path(folder, "image.zarr"), shape=shape, chunks=chunks, dtype="u1")
        near = slice(centre - 1024, centre + 1024)
        image[near, near] = np.tile(chunk, (4, 4, 1))
        image = da.from_zarr(image) if kind == "dask" else image
        job = partial(wires, image, (centre, centre), [(centre + 99, centre + 99)])
        taken = median_ms(job, [LiveWire] * 9)
    peak = peak_mb()
    print(f"lazy {kind} {side:6}²  first wire {taken:5.1f} ms  whole process {peak:4.0f} MB")


def mouse_moves():
    import napari
    from qtpy.QtTest import QTest

    from napari_sleuth import trace
    from napari_sleuth.widgets.docks import open_panel

    viewer = napari.Viewer()
    image = viewer.add_image(mosaic("immunohistochemistry", 2048))
    open_panel(viewer, "Trace").jobs.wait()
    viewer.scene.camera.zoom = 1
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring = np.column_stack([np.sin(turn), np.cos(turn)])
    centres = np.random.default_rng(0).uniform(50, 2000, (500, 1, 2))
    layers = {
        n: viewer.add_shapes(list(centres[:n] + 20 * ring), shape_type="polygon") for n in (0, 500)
    }
    route = 1000 + 150 * np.column_stack([f(np.linspace(0, 6, 300)) for f in (np.sin, np.cos)])
    times = {count: [] for count in layers}
    for count in [0, 500, 500, 0] * 2:
        for other, layer in layers.items():
            layer.visible = other == count
        tool = trace(viewer, image, layers[count])
        for step, point in enumerate(route):
            if step % 50 == 0:
                mouse.click(tool, point)
                tool.wait()
                QTest.qWait(100)  # a hand rests this long after a click
                continue
            start = time.perf_counter()
            mouse.move(tool, point)
            if tool.busy:  # count a late result too
                tool.wait()
            times[count].append(1e3 * (time.perf_counter() - start))
            time.sleep(max(0, 1 / 60 - times[count][-1] / 1e3))  # one move a frame
        tool.cancel()
        tool.stop()
    for count, taken in times.items():
        median, p99 = np.percentile(taken, [50, 99])
        print(f"mouse move, {count:3} polygons  median {median:4.1f} ms  p99 {p99:4.1f} ms")
    viewer.close()


if __name__ == "__main__":
    for kind in ("zarr", "dask"):
        for side in (2048, 50_000):
            in_new_process(lazy, kind, side)
    compile_kernels()
    beside_opencv()
    mouse_moves()
