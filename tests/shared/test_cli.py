import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image
from skimage import data, draw
from typer.testing import CliRunner

from napari_sleuth import load_detectors
from napari_sleuth.cli import app
from napari_sleuth.images.slides import Slide


def run(*words, code=0):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def rings(seed, count, shape=(200, 260)):
    """Return an image of rings, and their boxes."""
    rng = np.random.default_rng(seed)
    image = rng.normal(70, 6, shape)
    places = np.mgrid[40 : shape[0] - 30 : 60, 40 : shape[1] - 30 : 60].reshape(2, -1).T
    centres = rng.permutation(places)[:count]
    for centre in centres:
        image[draw.disk(centre, 18)] += 120
        image[draw.disk(centre, 9)] -= 120
    return image.astype(np.uint8), np.hstack([centres - 18, centres + 18])


@pytest.fixture(scope="module")
def smears(tmp_path_factory):
    """A folder in which image n has n rings, and detectors trained on the fifth."""
    folder = tmp_path_factory.mktemp("cli") / "smears"
    folder.mkdir()
    for count in range(12):
        Image.fromarray(rings(count, count)[0]).save(folder / f"Smear{count:02}.PNG")
    boxes = pd.DataFrame(rings(5, 5)[1], columns=["top", "left", "bottom", "right"])
    boxes.assign(image=r"C:\lab\smear05.png", label="ring").to_csv(folder.parent / "boxes.csv")
    run("train", folder.parent / "boxes.csv", folder, "-o", folder.parent / "rings.detectors")
    return folder, folder.parent / "rings.detectors"


def write_slide(path, image):
    if path.suffix == ".zarr":
        group = zarr.open_group(path, mode="w")
        planes = np.atleast_3d(image).transpose(2, 0, 1)[None]
        group.create_array("s0", data=planes, chunks=(1, 1, 128, 128))
        pyramid = {"axes": [{"name": axis} for axis in "tcyx"], "datasets": [{"path": "s0"}]}
        group.attrs["ome"] = {"version": "0.5", "multiscales": [pyramid]}
    else:
        with tifffile.TiffWriter(path) as file:
            file.write(image, tile=(128, 128), subifds=1, compression="zlib")
            file.write(image[::2, ::2], tile=(128, 128), subfiletype=1)
    return path


def test_counts_include_empty_images_and_leave_out_unreadable_ones(smears, tmp_path):
    folder, detectors = smears
    (tmp_path / "broken.tif").write_text("no")
    result = run("detect", detectors, folder, tmp_path, "--counts")
    assert pd.read_csv(io.StringIO(result.stdout))["count"].tolist() == list(range(12))
    assert "broken.tif" in result.stderr


@pytest.mark.parametrize("name", ["slide.ome.zarr", "slide.ome.tif"])
def test_slides_read_like_the_array_also_on_a_worker(name, tmp_path):
    image = data.astronaut()
    slide = pickle.loads(pickle.dumps(Slide(write_slide(tmp_path / name, image))))
    assert slide.shape == image.shape
    np.testing.assert_array_equal(slide[100:300, 250:], image[100:300, 250:])


@pytest.mark.parametrize("name", ["slide.ome.zarr", "slide.ome.tif"])
def test_detection_and_tile_search_on_a_slide(name, smears, tmp_path):
    image, boxes = rings(0, 20, (600, 700))
    image[:128, :128] = image[384:512, 512:640] = data.camera()[100:228, 200:328]
    slide = write_slide(tmp_path / name, image)
    run("detect", smears[1], slide, "-o", tmp_path / "hits.json")
    hits = pd.DataFrame(json.loads((tmp_path / "hits.json").read_text()))
    expected = load_detectors(smears[1]).detect(image)
    assert len(hits) > len(boxes) / 2
    np.testing.assert_allclose(hits[expected.columns[:5]], expected.iloc[:, :5], atol=1e-4)

    index = run("index", slide, "--tile", 128).stdout.strip()
    best = json.loads(run("search", index, "tile 0, 0", "--json").stdout)[0]
    assert best["path"] == "tile 384, 512"


def test_search_and_its_report_keep_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ("astronaut", "coffee", "chelsea", "rocket"):
        Image.fromarray(getattr(data, name)()).save(f"photos/{name}.jpg")
    Image.fromarray(data.coffee()[20:, 30:]).save("photos/<b>&.jpg")
    shutil.copy("photos/coffee.jpg", "=1+1.jpg")
    run("index", "photos")
    run("search", "photos", "=1+1.jpg", "-n", 2, "-o", "out.csv", "--report", "out.html")
    table = pd.read_csv("out.csv")
    assert [Path(path).name for path in table["path"]] == ["coffee.jpg", "<b>&.jpg"]
    assert set(table["query"]) == {"'=1+1.jpg"}
    page = Path("out.html").read_text()
    assert "&lt;b&gt;&amp;.jpg" in page
    assert page.count('src="data:image/jpeg') == page.count("src=") == 3


def test_discovery_and_its_report(smears, tmp_path):
    bank, report = tmp_path / "found.detectors", tmp_path / "found.html"
    run("discover", smears[0], "-n", 3, "--patch-size", 48, "-o", bank, "--report", report)
    assert report.read_text().count("<section>") == len(load_detectors(bank)) > 0


def test_exit_codes_and_messages(smears, tmp_path):
    folder, detectors = smears
    boxes = folder.parent / "boxes.csv"
    for words, code, message in [
        (("index", tmp_path), 1, "holds no images"),
        (("index", folder, "--features", "sift"), 1, "sift"),
        (("search", folder, "a.png"), 1, "index"),
        (("detect", boxes, folder), 1, "boxes.csv"),
        (("detect", detectors, folder, "-o", tmp_path / "no" / "a.csv"), 1, "Cannot write"),
        (("detect", detectors, folder, "-o", "a.xlsx"), 2, ".csv or .json"),
        (("detect", detectors, tmp_path / "none"), 2, "does not exist"),
        (("train", boxes, folder, "--label", "rod", "-o", tmp_path / "a"), 1, "labels are ring"),
    ]:
        assert message in run(*words, code=code).stderr


def test_the_command_needs_no_qt_and_its_help_has_examples(smears):
    for command in ("index", "search", "train", "discover", "detect"):
        assert f"napari-sleuth {command} " in run(command, "--help").stdout
    script = (
        "import sys; sys.modules['qtpy'] = sys.modules['napari'] = None\n"
        "from napari_sleuth.cli import app; app()"
    )
    words = [sys.executable, "-c", script, "detect", smears[1], smears[0] / "Smear03.PNG"]
    assert len(subprocess.check_output(words).splitlines()) == 1 + 3
