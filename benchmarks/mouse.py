"""A mouse for the tracing tool, through the callbacks that napari calls."""

from types import SimpleNamespace


def click(tool, point):
    list(tool.target.mouse_drag_callbacks[-1](tool.target, _event(point, "mouse_release")))


def move(tool, point):
    tool.target.mouse_move_callbacks[-1](tool.target, _event(point, "mouse_move"))


def _event(point, kind):
    place = {"position": tuple(point), "pos": point}
    return SimpleNamespace(type=kind, modifiers=(), button=1, is_dragging=False, **place)
