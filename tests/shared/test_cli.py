import io
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from distributed import LocalCluster
from PIL import Image
from skimage import data, draw
from test_docs import examples
from typer.testing import CliRunner

from napari_sleuth import load_detectors
from napari_sleuth.cli import app
from napari_sleuth.images import as_plane, dinov2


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


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # 8787 may be taken
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        yield cluster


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
    slide = pickle.loads(pickle.dumps(as_plane(write_slide(tmp_path / name, image))))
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


def test_every_plane_has_a_row_and_the_learned_channel_is_searched(tmp_path):
    (full, boxes), (few, _), (empty, _) = rings(5, 5), rings(1, 2), rings(0, 0)
    (folder := tmp_path / "in").mkdir()

    def write(name, planes, axes, **known):
        tifffile.imwrite(
            folder / name, np.array(planes), imagej=True, metadata={"axes": axes, **known}
        )

    write("a.tif", [[few, empty], [few, full]], "TCYX", Labels=["DAPI", "GFP"] * 2)
    write("b.tif", [few, full, empty], "CYX", Labels=["GFP", "DAPI", "Cy5"])
    write("c.tif", [full, few, empty], "ZYX")
    write("d.tif", [full, few, empty], "CYX")
    (folder / "e.czi").touch()
    table = pd.DataFrame(boxes, columns=["top", "left", "bottom", "right"]).assign(image="a.tif")
    train = "train", tmp_path / "a.csv", folder, "--channel", 2, "-o", tmp_path / "a"
    table.to_csv(tmp_path / "a.csv")
    assert "Add the column t" in run(*train, code=1).stderr
    table.assign(image="a.tif [1]").to_csv(tmp_path / "a.csv")
    run(*train)
    table.assign(t=1).to_csv(tmp_path / "a.csv")
    run(*train)

    result = run("detect", tmp_path / "a", folder, "--counts")
    assert result.stdout.replace(f"{folder}{os.sep}", "").split() == [
        "image,t,z,detector,count",
        *("a.tif,0,,object,0", "a.tif,1,,object,5", "b.tif,,,object,2"),
        *("c.tif,,0,object,5", "c.tif,,1,object,2", "c.tif,,2,object,0"),
    ]
    assert "e.czi" in result.stderr
    assert "d.tif" in result.stderr and "--channel" in result.stderr
    assert len(run("detect", tmp_path / "a", folder / "d.tif", "--channel", 2).stdout.split()) == 3


def test_boxes_of_files_with_one_name_go_each_to_its_own(tmp_path):
    tables = []
    for plate in range(2):
        image, boxes = rings(plate, 4)
        (tmp_path / f"plate{plate}").mkdir()
        photo = Image.fromarray(image)
        photo.getexif()[0x0112] = 6  # napari shows it as it is stored, and so boxes are drawn on it
        photo.save(tmp_path / f"plate{plate}" / "A01.jpg", exif=photo.getexif(), quality=95)
        tables.append(pd.DataFrame(boxes, columns=["top", "left", "bottom", "right"]))
        tables[-1]["image"] = f"plate{plate}/A01.jpg"
    pd.concat(tables).to_csv(tmp_path / "a.csv")
    run("train", tmp_path / "a.csv", tmp_path, "-o", tmp_path / "a.detectors")
    counts = run("detect", tmp_path / "a.detectors", tmp_path, "--counts").stdout
    assert pd.read_csv(io.StringIO(counts))["count"].tolist() == [4, 4]


def test_redirected_output_is_utf8_whatever_the_code_page(smears, tmp_path):
    shutil.copy(smears[0] / "Smear01.PNG", tmp_path / "TGF-β.png")
    result = CliRunner(charset="cp1252").invoke(app, ["detect", str(smears[1]), str(tmp_path)])
    assert "TGF-β.png".encode() in result.stdout_bytes


def test_discovery_and_its_report(smears, tmp_path):
    bank, report = tmp_path / "found.detectors", tmp_path / "found.html"
    run("discover", smears[0], "-n", 3, "--patch-size", 48, "-o", bank, "--report", report)
    assert report.read_text().count("<section>") == len(load_detectors(bank)) > 0


def test_names_from_a_mac_match_those_from_elsewhere(tmp_path):
    image, boxes = rings(5, 5)
    write_slide(tmp_path / unicodedata.normalize("NFD", "été.tif"), image)
    labels = [unicodedata.normalize(form, "célula") for form in ["NFC"] * 2 + ["NFD"] * 3]
    table = pd.DataFrame(boxes, columns=["top", "left", "bottom", "right"])
    table.assign(image="ÉTÉ.tif", label=labels).to_csv(tmp_path / "a.csv")
    run("train", tmp_path / "a.csv", tmp_path, "--label", labels[-1], "-o", tmp_path / "a")
    assert load_detectors(tmp_path / "a").names == labels[:1]


def test_a_damaged_slide_does_not_lose_the_batch(smears, tmp_path):
    slide = write_slide(tmp_path / "cut.tif", rings(0, 3)[0])
    with tifffile.TiffFile(slide) as file:
        tile = file.pages.first.dataoffsets[1]
    with slide.open("rb+") as file:
        file.seek(tile)
        file.write(bytes(100))
    result = run("detect", smears[1], slide, smears[0] / "Smear03.PNG", "--counts")
    assert pd.read_csv(io.StringIO(result.stdout))["count"].tolist() == [3]
    assert "cut.tif" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_file_name_in_an_old_encoding_is_printed(flags, smears, tmp_path):
    shutil.copy(smears[0] / "Smear01.PNG", tmp_path / os.fsdecode(b"caf\xe9.png"))
    assert "udce9.png" in run("detect", smears[1], tmp_path, *flags).stdout


@pytest.mark.parametrize("command", ["train", "discover"])
def test_dinov2_is_asked_for_by_name(command, smears, tmp_path, monkeypatch):
    monkeypatch.setattr(dinov2, "is_installed", lambda: False)
    boxes = [smears[0].parent / "boxes.csv"] * (command == "train")
    words = command, *boxes, smears[0], "-o", tmp_path / "a", "--features"
    assert "napari-sleuth[deep]" in run(*words, "dinov2", code=1).stderr
    assert "'hog', 'dinov2'" in run(*words, "sift", code=2).stderr


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_that_started_elsewhere_gives_the_local_results(
    smears, cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(smears[0], "photos")
    shutil.copy(smears[1], "things.detectors")
    write_slide(Path("slide.ome.zarr"), rings(0, 20, (600, 700))[0])

    def results(place, *option):
        outputs = []
        for words in [
            ("detect", "things.detectors", "photos", "slide.ome.zarr"),
            ("discover", "photos", "-n", 3, "--patch-size", 48, "-o", f"{place}.detectors"),
            ("index", "photos", "--features", "gist,hsv", "-o", place),
        ]:
            tasks = cluster.scheduler.n_tasks
            outputs.append(run(*words, *option).stdout)
            assert (cluster.scheduler.n_tasks > tasks) == bool(option)
        outputs[1] = run("detect", f"{place}.detectors", "photos", "-n", 2).stdout
        outputs[2] = run("search", place, "Smear05.PNG").stdout
        return [pd.read_csv(io.StringIO(output)) for output in outputs]

    local = results("local")
    spread = results("spread", "--scheduler", cluster.scheduler_address)
    for ours, theirs in zip(local, spread, strict=True):
        assert len(ours)
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-3)

    names = {"address": cluster.scheduler_address}
    exec(*examples("docs/command-line.md", "python"), names)
    assert len(names["hits"]) == sum(range(12))


# A shell ignores Ctrl+C in its background jobs, and their children inherit that.
INTERRUPTIBLE = """
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from napari_sleuth.cli import app; app()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_ctrl_c_stops_at_once_and_keeps_the_old_output(on_cluster, smears, cluster, tmp_path):
    os.mkfifo(endless := tmp_path / "endless.png")
    (output := tmp_path / "hits.csv").write_text("old")
    words = [sys.executable, "-c", INTERRUPTIBLE, "detect", smears[1], smears[0], endless]
    words += ["-o", output, *["--scheduler", cluster.scheduler_address] * on_cluster]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as command:
        pipe = None
        while pipe is None:  # until a worker is waiting for that file's pixels
            assert command.poll() is None, command.stderr.read()
            time.sleep(0.05)
            with suppress(OSError):
                pipe = os.open(endless, os.O_WRONLY | os.O_NONBLOCK)
        try:
            command.send_signal(signal.SIGINT)
            assert command.communicate(timeout=60)[1] == "Interrupted.\n"
        finally:
            os.close(pipe)
    assert (command.returncode, output.read_text()) == (130, "old")


def test_exit_codes_and_messages(smears, tmp_path):
    folder, detectors = smears
    boxes, unnamed = folder.parent / "boxes.csv", tmp_path / "unnamed.csv"
    unnamed.write_text("x,y,w,h\n1,2,30,40\n")
    for words, code, message in [
        (("index", tmp_path), 1, "holds no images"),
        (("index", folder, "--features", "sift"), 1, "sift"),
        (("search", folder, "a.png"), 1, "index"),
        (("detect", boxes, folder), 1, "boxes.csv"),
        (("detect", detectors, folder, "-o", tmp_path / "no" / "a.csv"), 1, "Cannot write"),
        (("detect", detectors, folder, "-o", "a.xlsx"), 2, ".csv or .json"),
        (("detect", detectors, tmp_path / "none"), 2, "does not exist"),
        (("train", boxes, folder, "--label", "rod", "-o", tmp_path / "a"), 1, "labels are ring"),
        (("train", boxes, folder, "-o", boxes), 2, "would replace the boxes"),
        (("train", unnamed, folder, "-o", tmp_path / "a"), 1, "do not name their image"),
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
