import dask.array as da
import numpy as np
import pytest
import shapely
import zarr
from napari.components import ViewerModel
from planted import CENTRE, COMPASS, RADIUS, Mouse, disc, off_circle

from napari_sleuth import add_contour, fill_labels, objects_in
from napari_sleuth.livewire import cooling
from napari_sleuth.viewer.trace.cost_view import cost_layer, new_cost_layer
from napari_sleuth.viewer.trace.editing import EditTool
from napari_sleuth.viewer.trace.settings import TraceSettings
from napari_sleuth.viewer.trace.tracing import TraceTool

AREA, LENGTH = np.pi * RADIUS**2, 2 * np.pi * RADIUS


def start(data=None, *, zoom=2, settings=None, **keywords):
    viewer = ViewerModel()
    image = viewer.add_image(disc() if data is None else data, **keywords)
    tool = TraceTool(viewer, image, settings=settings)
    viewer.scene.camera.zoom = zoom
    return tool, Mouse(viewer, image)


def borrowed_from(layer):
    kinds = ("move", "drag", "double_click")
    callbacks = [c for kind in kinds for c in getattr(layer, f"mouse_{kind}_callbacks")]
    return [c for c in callbacks if "sleuth" in c.__module__] + [*layer.keymap]


@pytest.mark.parametrize("ending", ["enter", "double-click", "first anchor"])
def test_each_way_of_closing_gives_the_measured_disc(ending):
    tool, mouse = start()
    mouse.clicks(COMPASS[:2] + 1)
    if ending == "double-click":
        mouse.double_click(COMPASS[2])
    elif ending == "enter":
        mouse.click(COMPASS[2])
        mouse.move((5, 5))
        mouse.key("Enter")
    else:
        mouse.click(COMPASS[2])
        mouse.double_click(COMPASS[0] + 2)
    assert tool.target.shape_type == ["polygon"]
    assert off_circle(tool.target.data[0]) <= 1
    # The wire runs through pixel centres, so the radius is good to half a pixel.
    assert np.sqrt(tool.target.features["area"][0] / np.pi) == pytest.approx(RADIUS, abs=0.5)
    assert tool.target.features["length"][0] / (2 * np.pi) == pytest.approx(RADIUS, abs=0.5)


def test_the_preview_shows_the_wire_and_the_way_home_at_one_width_on_screen():
    tool, mouse = start()
    mouse.clicks(COMPASS[:2])
    mouse.move(COMPASS[2])
    preview = tool.viewer.layers["live-wire"]
    _, closing, live = preview.data
    assert off_circle(closing) <= 1.5
    assert closing[:, 1].min() < 42 < 98 < live[:, 1].max()
    for zoom in (0.1, 20):
        tool.viewer.scene.camera.zoom = zoom
        np.testing.assert_allclose(np.multiply(preview.edge_width, zoom), 2)


def test_shift_enter_leaves_the_path_open():
    tool, mouse = start()
    mouse.clicks(COMPASS[:3])
    mouse.key("Shift-Enter")
    assert tool.target.shape_type == ["path"]
    assert tool.target.features["length"][0] == pytest.approx(LENGTH / 2, rel=0.05)
    assert np.isnan(tool.target.features["area"][0])


@pytest.mark.parametrize("keys", [["Backspace"] * 3, ["Escape"], ["Enter", "Backspace"]])
def test_a_lone_anchor_leaves_nothing_behind(keys):
    tool, mouse = start()
    mouse.click((5, 140))
    for key in keys:
        mouse.key(key)
    assert not tool.target.nshapes
    mouse.clicks([*COMPASS, COMPASS[0]])
    assert off_circle(tool.target.data[0]) <= 1


@pytest.mark.parametrize("zoom", [0.1, 20])
@pytest.mark.parametrize(("miss", "closes"), [(8, True), (13, False)])
def test_the_closing_radius_is_in_screen_pixels(zoom, miss, closes):
    tool, mouse = start(np.zeros((500, 500)), zoom=zoom)
    mouse.clicks([(200, 200), (200, 450), (450, 450), (200 + miss / zoom, 200)], "Shift")
    assert tool.target.nshapes == closes


@pytest.mark.parametrize("modifiers", [(), ("Shift",), ("Control",), ("Alt",)])
def test_dragging_adds_no_anchor(modifiers):
    tool, mouse = start()
    mouse.clicks(COMPASS[:2])
    mouse.drag((10, 10), (10, 30), *modifiers)
    mouse.clicks([COMPASS[2], COMPASS[0]])
    assert off_circle(tool.target.data[0]) <= 1


def test_straight_and_freehand_segments_ignore_the_image():
    tool, mouse = start()
    mouse.clicks(COMPASS[:2], "Shift")
    for point in [(60, 120), (80, 120), (100, 120), (100, 100)]:
        mouse.move(point, "Control")
    mouse.move((100, 90))
    mouse.key("Shift-Enter")
    path = tool.target.data[0]
    assert path[:2].tolist() == COMPASS[:2].tolist()
    drawn = shapely.LineString([(60, 100), (60, 120), (100, 120), (100, 100)])
    assert shapely.LineString(path[1:]).hausdorff_distance(drawn) < 1


def test_the_cursor_is_clamped_to_the_image():
    tool, mouse = start()
    mouse.clicks([(-50, -50), (-50, 900), (900, 900)], "Shift")
    mouse.key("Shift-Enter")
    assert tool.target.data[0].tolist() == [[0, 0], [0, 149], [119, 149]]


def test_cooling_outlines_with_one_click(monkeypatch):
    monkeypatch.setattr(cooling, "SECONDS", 0)
    tool, mouse = start(settings=TraceSettings(cooling=True))
    mouse.click(COMPASS[0])
    for angle in np.linspace(0, 2 * np.pi, 200):
        mouse.move(CENTRE + RADIUS * np.array([-np.cos(angle), np.sin(angle)]))
    mouse.click(COMPASS[0])
    assert tool.target.features["area"][0] == pytest.approx(AREA, rel=0.02)


MISHAPS = {
    "mode": lambda tool: setattr(tool.target, "mode", "select"),
    "selection": lambda tool: setattr(tool.viewer.layers.selection, "active", tool.image),
    "new layer": lambda tool: tool.viewer.add_points(),
    "image deleted": lambda tool: tool.viewer.layers.remove(tool.image),
    "target deleted": lambda tool: tool.viewer.layers.remove(tool.target),
    "preview deleted": lambda tool: tool.viewer.layers.remove("live-wire"),
    "image moved": lambda tool: setattr(tool.image, "translate", (5, 5)),
    "3-D": lambda tool: setattr(tool.viewer.dims, "ndisplay", 3),
    "stop": lambda tool: tool.stop(),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_mishaps_end_the_tool_cleanly_and_keep_the_accepted_part(mishap):
    tool, mouse = start()
    viewer = tool.viewer
    assert borrowed_from(tool.target)
    mouse.clicks(COMPASS[:3])
    first_target = tool.target
    MISHAPS[mishap](tool)
    tool.wait()
    assert not tool.active
    assert "live-wire" not in viewer.layers
    assert not borrowed_from(first_target)
    assert viewer.mouse_double_click_callbacks == ViewerModel().mouse_double_click_callbacks
    assert tool.target in viewer.layers
    assert tool.target.features["length"].tolist() == [pytest.approx(LENGTH / 2, rel=0.05)]


def test_clearing_the_viewer_leaves_it_empty():
    tool, mouse = start()
    mouse.clicks(COMPASS[:3])
    tool.viewer.layers.clear()
    tool.wait()
    assert not len(tool.viewer.layers)


def test_an_outline_left_on_another_slice_can_be_resumed():
    tool, mouse = start(np.stack([disc()] * 3))
    tool.viewer.dims.set_point(0, 2)
    mouse.clicks([(2, *point) for point in COMPASS[:3]])
    tool.viewer.dims.set_point(0, 0)
    assert not tool.viewer.layers["live-wire"].nshapes
    assert (tool.target.shape_type, set(tool.target.data[0][:, 0])) == (["path"], {2})
    tool.viewer.dims.set_point(0, 2)
    mouse.clicks([(2, *point) for point in COMPASS[[2, 3, 0]]])
    assert tool.target.shape_type == ["polygon"]
    assert tool.target.features["area"][0] == pytest.approx(AREA, rel=0.02)


@pytest.mark.parametrize("own_target", [True, False])
@pytest.mark.parametrize(
    ("placing", "pixel_area"),
    [
        ({"scale": (0.5, 3), "translate": (100, -40)}, 1.5),
        ({"rotate": 37, "scale": (2, 2)}, 4),
        ({"affine": np.array([(1, 0.4, 9), (0, 2, -3), (0, 0, 1)])}, 2),
    ],
)
def test_the_wire_lies_on_the_object_under_any_transform(placing, pixel_area, own_target):
    viewer = ViewerModel()
    viewer.add_image(np.zeros((4, 9, 9)))
    image = viewer.add_image(disc(), **placing)
    tool = TraceTool(viewer, image, viewer.add_shapes(ndim=3) if own_target else None)
    viewer.scene.camera.zoom = 2
    Mouse(viewer, image).clicks([*COMPASS, COMPASS[0]])
    world = [tool.target.data_to_world(vertex) for vertex in tool.target.data[0]]
    assert off_circle([image.world_to_data(point) for point in world]) <= 1
    assert tool.target.features["area"][0] == pytest.approx(AREA * pixel_area, rel=0.02)


@pytest.mark.parametrize("store", [np.asarray, da.from_array, zarr.array])
@pytest.mark.parametrize("order", [(1, 0, 2), (1, 2, 0)])
def test_rolled_axes(store, order):
    volume = np.zeros((120, 5, 150), np.uint8)
    volume[:, 3] = disc()
    viewer = ViewerModel()
    image = viewer.add_image(store(volume), scale=(2, 7, 1))
    viewer.dims.order = order
    viewer.dims.set_point(1, 21)
    tool = TraceTool(viewer, image)
    viewer.scene.camera.zoom = 2
    Mouse(viewer, image).clicks([(row, 3, column) for row, column in [*COMPASS, COMPASS[0]]])
    assert set(tool.target.data[0][:, 1]) == {3}
    assert off_circle(tool.target.data[0][:, ::2]) <= 1
    assert tool.target.features["area"][0] == pytest.approx(2 * AREA, rel=0.02)
    filled = fill_labels(viewer, tool.target).data
    assert (
        np.count_nonzero(filled) == np.count_nonzero(filled[:, 3]) == pytest.approx(AREA, rel=0.02)
    )


def test_a_pyramid_is_traced_at_the_level_on_screen():
    # Only the coarse level shows the disc, so only it can have guided the wire.
    tool, mouse = start([da.zeros((480, 600), dtype="u1"), disc()], zoom=0.5, multiscale=True)
    assert tool.image.data_level == 1
    mouse.clicks(4 * np.array([*COMPASS, COMPASS[0]]) + 1.5)
    assert off_circle((tool.target.data[0] - 1.5) / 4) <= 1


def test_the_cost_layer_lies_over_its_window():
    tool, _ = start(np.stack([disc()] * 3), scale=(5, 2, 3), translate=(0, 10, 20))
    sources = []
    tool.with_costs(sources.append)
    tool.wait()
    contents = cost_layer(*sources[0], np.s_[20:100, 30:120], lambda *_: None)
    layer = new_cost_layer(tool.image, contents)
    for point in COMPASS:
        index = layer.world_to_data(tool.image.data_to_world((1, *point)))
        assert layer.data[tuple(np.round(index).astype(int))] < 0.3


def test_editing_drags_inserts_removes_and_undoes():
    viewer = ViewerModel()
    image = viewer.add_image(disc())
    shapes = viewer.add_shapes(
        [np.array([(9, 9), (4, 4)])], shape_type="ellipse", features={"who": ["mine"]}
    )
    add_contour(viewer, [*COMPASS[:3], (60, 15)])
    EditTool(viewer, image, shapes)
    viewer.scene.camera.zoom = 2
    mouse = Mouse(viewer, image)

    def anchors():
        return len(objects_in(viewer)[2].anchors)

    assert off_circle(shapes.data[1]) > 10
    mouse.drag(min(shapes.data[1], key=lambda vertex: vertex[1]), (60, 38))
    assert off_circle(shapes.data[1]) <= 1
    assert shapes.features["area"][1] == pytest.approx(AREA, rel=0.02)
    mouse.click((39, 91))
    assert anchors() == 5
    mouse.click(COMPASS[2], button=2)
    assert anchors() == 4
    assert off_circle(shapes.data[1]) <= 1
    for _ in range(3):
        mouse.key("Control-Z")
    assert off_circle(shapes.data[1]) > 10
    assert shapes.mouse_pan
    assert (shapes.shape_type, shapes.features["who"][0]) == (["ellipse", "polygon"], "mine")


def test_measures_follow_later_changes_and_spare_the_users_columns():
    viewer = ViewerModel()
    viewer.add_image(disc())
    shapes = viewer.add_shapes([np.array([(0, 0), (10, 20)])], features={"area": ["cortex"]})
    add_contour(viewer, COMPASS)
    shapes.add_ellipses(np.array([(5, 5), (4, 2)]))
    shapes.scale = (2, 2)
    assert shapes.features["area"][0] == "cortex"
    expected = 4 * np.array([200, AREA, 8 * np.pi])
    np.testing.assert_allclose(shapes.features["area_traced"], expected, rtol=0.02)


def test_filling_labels_is_one_undo_step_and_spares_other_labels():
    viewer = ViewerModel()
    viewer.add_image(disc())
    shapes = add_contour(viewer, COMPASS)
    shapes.add_rectangles(np.array([(0, 0), (9, 9)]))
    labels = fill_labels(viewer)
    assert np.mean((labels.data == 1) != (disc(noise=0) > 120)) < 0.005
    assert shapes.features["label_id"].tolist() == [1, 2]
    labels.undo()
    assert not labels.data.any()

    labels.data[110:, 140:] = 1
    fill_labels(viewer)
    shapes.data = [shapes.data[0] + 5, shapes.data[1]]
    assert fill_labels(viewer) is labels
    assert (labels.data[110:, 140:] == 1).all()
    moved = np.argwhere(labels.data == shapes.features["label_id"][0])
    np.testing.assert_allclose(moved.mean(axis=0), CENTRE + 5, atol=0.5)
    assert len(np.unique(labels.data)) == 4


def test_commands_say_what_is_missing():
    viewer = ViewerModel()
    with pytest.raises(ValueError, match="no image"):
        add_contour(viewer, COMPASS)
    viewer.add_image(disc())
    with pytest.raises(ValueError, match="two different anchors"):
        add_contour(viewer, [(5, 5), (5, 5)])
    with pytest.raises(ValueError, match="no outlines"):
        fill_labels(viewer)
    assert len(viewer.layers) == 1
