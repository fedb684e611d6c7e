import re
from pathlib import Path

from napari_sleuth.widgets.docks import open_panel

PAGE = Path(__file__).parents[2] / "docs" / "search.md"


def test_the_examples_run(make_napari_viewer, installed_plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"viewer": make_napari_viewer()}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert open_panel(names["viewer"], "Search").tabs.results.cards[0].title.startswith("tile")
    assert names["scores"].shape == (300, 300)
