import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import napari_sleuth
from napari_sleuth.cli import app
from napari_sleuth.samples.collection import write_collection

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "outcome"),
    [
        ("README.md", "objects.nshapes == 24"),
        ("docs/tracing.md", "outlines.nshapes == 1 and len(outline) > 150"),
        ("docs/workflow.md", "len(table) == len(found) + 1 == 24 and track.nshapes == 6"),
        ("docs/finder.md", "len(found) == len(finder.find(coins)) - 1 == 23"),
        ("docs/measurements.md", "len(table) == labels.max() and 'area (µm²)' in table"),
        ("docs/stacks.md", "links.parents == {2: 1, 3: 1} and linked.max() == 3"),
        ("docs/exchange.md", "opened.nshapes == len(objects) == 1"),
    ],
)
def test_console_examples(
    page, outcome, make_napari_viewer, installed_plugin, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    names = {"viewer": make_napari_viewer()}
    for example in examples(page, "python"):
        exec(example, names)
    assert eval(outcome, names)


def test_command_line_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in sorted(write_collection("photos").iterdir()):
        if " 1." not in file.name and " 2." not in file.name:
            file.unlink()
    Path("boxes.csv").write_text("image,top,left,bottom,right\ncoffee 1.jpg,40,40,120,120\n")
    for line in filter(None, examples("docs/command-line.md", "sh")[0].splitlines()):
        result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert section in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(napari_sleuth.__all__) <= listed
