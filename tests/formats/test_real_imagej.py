"""ImageJ itself reads our ROIs, saves them again, and draws some for us."""

import io
import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixed import HYPERSTACK, OBJECTS, STACKED, assert_same, blank
from shapely.affinity import translate

from napari_sleuth.formats import read_objects, write_objects
from napari_sleuth.formats.outlines import read_outlines
from napari_sleuth.objects import paint

HERE, JAR = Path(__file__).parent, Path("/usr/share/java/ij.jar")
pytestmark = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("javac")), reason="needs Debian's libij-java and a JDK"
)


@pytest.fixture(scope="module")
def imagej(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imagej")
    write_objects(folder / "ours.zip", STACKED, HYPERSTACK)
    write_objects(folder / "film.zip", [replace(OBJECTS[0], plane=(2,))], blank((4, 9, 9), "tyx"))
    shutil.copy(HERE / "quoted-v1.zip", folder)
    command = ["java", "-Djava.awt.headless=true", "-cp", JAR, HERE / "Exchange.java", folder]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    names = ["file", "size", "row", "column", "c", "z", "t", "position"]
    return folder, pd.read_csv(io.StringIO(printed), names=names).groupby("file").get_group


def assert_agree(objects, measured):
    for each, row in zip(objects, measured.itertuples(), strict=True):
        assert (each.plane, each.channel) == ((row.t - 1, row.z - 1), row.c - 1 if row.c else None)
        if not each.closed:
            assert each.geometry.length == pytest.approx(row.size, rel=0.005)
            continue
        # ImageJ counts pixels, and gives a centre that is on an edge to the other side than we do.
        pixels = np.argwhere(paint([translate(each.geometry, 0.002, 0.004)], (200, 200)))
        assert len(pixels) == pytest.approx(row.size, rel=0.005)
        assert pixels.mean(axis=0) + 0.5 == pytest.approx((row.row, row.column), abs=0.15)


def test_we_measure_what_imagej_draws_as_it_does(imagej):
    folder, measured = imagej
    objects = read_objects(folder / "drawn.zip", HYPERSTACK)
    assert_agree(objects, measured("drawn.zip"))
    assert all(each.geometry.is_valid for each in objects)
    assert objects[0].geometry.area == measured("drawn.zip")["size"].iloc[0]
    assert objects[1].properties == {"name": "roi 1"}


def test_imagej_measures_what_we_write_as_we_do(imagej):
    _, measured = imagej
    assert_agree(STACKED, measured("again-ours.zip"))
    assert measured("again-film.zip").position.tolist() == [3]


def test_a_rename_in_imagej_is_kept_and_nothing_else_is_lost(imagej):
    renamed = [replace(STACKED[0], properties={"name": "renamed"}), *STACKED[1:]]
    assert_same(read_objects(imagej[0] / "again-ours.zip", HYPERSTACK), renamed)


def test_version_1_notes_survive_the_loss_of_their_backslashes(imagej):
    path = imagej[0] / "again-quoted-v1.zip"
    with zipfile.ZipFile(path) as archive:
        assert '"5" dish"'.encode("utf-16be") in archive.read(archive.namelist()[1])
    records, layer = read_outlines(path)
    assert [(x.each.properties, x.each.label) for x in records] == [
        ({"name": "renamed"}, "a"),
        ({"name": '5" dish'}, 'say "é"'),
    ]
    assert layer["scale"] == [2, 2]
