import numpy as np
import pytest
import shapely
from napari.components import ViewerModel
from planted import CENTRE, COMPASS, RADIUS, Mouse, disc, off_circle

from napari_sleuth import LiveWire, trace
from napari_sleuth.livewire import proposals


def test_a_rough_line_is_drawn_onto_the_edge_but_not_from_afar():
    angles = np.linspace(0, 2 * np.pi, 200)
    ring = np.column_stack([np.sin(angles), np.cos(angles)])
    wavy = CENTRE + (RADIUS + 2 * np.sin(12 * angles))[:, None] * ring
    contour = proposals.refined(LiveWire(disc()), wavy, slack=4)
    assert len(contour.anchors) >= 4
    assert off_circle(contour.vertices) < 1
    wide = proposals.refined(LiveWire(disc()), CENTRE + 38 * ring, slack=2)
    assert off_circle(wide.vertices, radius=38) < 2.5


def test_without_the_extra_the_tool_says_what_to_install(monkeypatch):
    monkeypatch.setattr(proposals, "is_installed", lambda: False)
    proposals._model.cache_clear()
    viewer, messages = ViewerModel(), []
    image = viewer.add_image(disc())
    tool = trace(viewer, propose=True)
    tool.message.connect(messages.append)
    mouse = Mouse(viewer, image)
    mouse.click(CENTRE)
    assert "napari-sleuth[deep]" in messages[-1]
    mouse.click(COMPASS[0], "Shift")
    mouse.clicks([*COMPASS[1:], COMPASS[0]])
    assert off_circle(tool.target.data[0]) < 1


def test_a_click_and_a_box_give_outlines_from_one_encoding_by_torch(monkeypatch):
    pytest.importorskip("transformers")
    encode, encoded = proposals._encode, []
    monkeypatch.setattr(proposals, "_encode", lambda x: encoded.append(1) or encode(x))
    viewer = ViewerModel()
    image = viewer.add_image(np.hstack([disc(), disc(radius=20)]), scale=(2, 2), translate=(5, 9))
    tool, mouse = trace(viewer, propose=True), Mouse(viewer, image)
    mouse.click(CENTRE)
    mouse.drag((85, 195), (35, 245), "Control")
    first, second = tool.view.objects
    assert off_circle(shapely.get_coordinates(first.geometry)) < 1
    assert off_circle(shapely.get_coordinates(second.geometry), (60, 220), 20) < 1
    assert (len(encoded), len(first.anchors) >= 4, tool.target.mouse_pan) == (1, True, True)
