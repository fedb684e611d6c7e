"""The command line's finders and projects."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from project_helpers import outline_three
from typer.testing import CliRunner

from napari_sleuth import open_project
from napari_sleuth.cli import app
from napari_sleuth.objects import paint


@pytest.fixture
def call(plate, monkeypatch):
    def call(line, code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    monkeypatch.chdir(plate.parent)
    return call


def test_from_a_mask_to_outlines_masks_and_measurements(call, plate, truth):
    first, *_, last = truth
    mask = paint(truth[first][:3], (192, 256)).astype("u1")
    tifffile.imwrite(first.replace(".ome", "_masks"), mask)
    call(f"train-finder '{first.replace('.ome', '_masks')}' plate --channel DAPI -o a.finder")
    planes = np.stack([tifffile.imread(plate / last)] * 3)
    names = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(plate / "stack.ome.tif", planes, metadata=names)
    call("find a.finder plate -o out")
    counts = pd.read_csv("out/objects.csv").groupby("file").size()
    assert all(abs(counts[name] - len(nuclei)) <= 1 for name, nuclei in truth.items())
    assert counts["stack.ome.tif"] == 3 * counts[last] == 3 * len(pd.read_csv("out/wholes.csv"))
    assert len(np.unique(tifffile.imread("out/masks/stack.tif"))) == counts[last] + 1
    assert not (plate / "project.sleuth").exists()

    # A place that cannot take the results is refused before any of them is written.
    Path("mine/masks").mkdir(parents=True)
    tifffile.imwrite("mine/masks/drawn.tif", mask)
    assert "files of your own" in call("find a.finder plate -o mine", 1)
    assert [path.name for path in Path("mine").iterdir()] == ["masks"]
    assert "Cannot write" in call("find a.finder plate -o a.finder", 1)

    # Its own outlines teach another, for one file.
    call(f"train-finder out/outlines 'plate/{last}' --channel 1 --start a.finder -o b.finder")
    assert "Searched 5 of 5" in call("run plate --use b.finder")


@pytest.mark.usefixtures("quick_finder")
def test_a_project_is_run_and_exported(call, plate, truth):
    assert "has no project" in call("export plate -o a.csv", 1)
    assert "nothing to learn from" in call("run plate", 1)
    with open_project(plate) as project:
        outline_three(project, truth)
        project.store.claim()
        assert "open in another window" in call("run plate", 1)
        assert "Not yet searched" in call("export plate -o a.csv")
    assert "Searched 4 of 4" in call("run plate")
    assert "Searched 0 of 4" in call("run plate")
    call("export plate -o a.csv")
    assert pd.read_csv("a.csv").groupby("file").size().tolist() == [*map(len, truth.values())]
    for _ in range(2):
        call("export plate -o rois --format imagej")
    assert "Choose one of" in call("export plate -o rois", 2)
    assert "no film" in call("export plate -o ctc --format ctc", 1)
