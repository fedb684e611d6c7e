import numpy as np
import shapely
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from napari.components import ViewerModel
from planted import Mouse, disc

from napari_sleuth.viewer.trace.editing import EditTool
from napari_sleuth.viewer.trace.tracing import TraceTool

points = st.tuples(st.integers(-2, 13), st.integers(-2, 16)).map(
    lambda p: (0, 10 * p[0], 10 * p[1])
)
modifiers = st.sampled_from([(), (), ("Shift",), ("Control",)])
KEYS = ["Enter", "Shift-Enter", "Backspace", "Escape"]


class Gestures(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.viewer = ViewerModel()
        self.image = self.viewer.add_image(np.stack([disc()] * 2))
        self.mouse, self.messages, self.kept = Mouse(self.viewer, self.image), [], 0
        self.target = self.viewer.add_shapes(ndim=3)
        self.turn_on(TraceTool)

    def turn_on(self, kind):
        self.tool = kind(self.viewer, self.image, self.target)
        self.tool.message.connect(self.messages.append)

    @rule(kind=st.sampled_from([TraceTool, TraceTool, EditTool]))
    def restart(self, kind):
        self.tool.stop()
        self.turn_on(kind)

    @rule(route=st.lists(points, min_size=1, max_size=4), held=modifiers)
    def clicks(self, route, held):
        self.mouse.clicks(route, *held)

    @rule(route=st.lists(points, min_size=1, max_size=4), held=modifiers)
    def moves(self, route, held):
        for point in route:
            self.mouse.move(point, *held)

    @rule(point=points)
    def double_click(self, point):
        self.mouse.double_click(point)

    @rule(choice=st.integers(0, 999), end=points, remove=st.booleans())
    def grab_a_vertex(self, choice, end, remove):
        if self.target.nshapes:
            vertices = np.concatenate(self.target.data)
            start = vertices[choice % len(vertices)]
            self.mouse.click(start, button=2) if remove else self.mouse.drag(start, end)

    @rule(name=st.sampled_from(KEYS))
    def key(self, name):
        self.mouse.key(name)

    @rule()
    def undo_and_redo(self):
        self.mouse.key("Escape")
        before = [data.tolist() for data in self.target.data]
        if self.tool.view.objects.history.undo_name:
            self.mouse.key("Control-Z")
            self.mouse.key("Control-Shift-Z")
        assert sorted(data.tolist() for data in self.target.data) == sorted(before)

    @rule(index=st.integers(0, 1), zoom=st.sampled_from([0.3, 2, 20]))
    def navigate(self, index, zoom):
        self.viewer.dims.set_point(0, index)
        self.viewer.scene.camera.zoom = zoom

    @rule(what=st.sampled_from(["mode", "selection", "preview"]))
    def mishap(self, what):
        if not self.tool.active:
            return
        if what == "mode":
            self.target.mode = "select"
            self.target.mode = "pan_zoom"
        elif what == "selection":
            self.viewer.layers.selection.active = self.image
        else:
            self.viewer.layers.remove("live-wire")
        self.tool.wait()
        assert not [c for c in self.target.mouse_drag_callbacks if "sleuth" in c.__module__]
        assert not self.target.keymap
        self.turn_on(TraceTool)

    @invariant()
    def nothing_is_stray_broken_or_lost(self):
        self.tool.wait()
        assert len(self.viewer.layers) == 2 + self.tool.active
        assert all(not m or "was kept" in m or "two anchors" in m for m in self.messages)
        assert len(self.target.features) == self.target.nshapes >= self.kept
        self.kept = self.target.nshapes
        for data, kind in zip(self.target.data, self.target.shape_type, strict=True):
            assert kind == "path" or shapely.Polygon(data[:, 1:]).is_valid

    def teardown(self):
        self.tool.stop()


TestGestures = Gestures.TestCase
TestGestures.settings = settings(max_examples=15, stateful_step_count=25)
