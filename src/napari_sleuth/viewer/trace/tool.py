"""What the tracing and editing tools share: borrowing the mouse and keys, and giving them back."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer, Shapes
from napari.utils.key_bindings import coerce_keybinding
from psygnal import Signal

from ..layers import unwrap
from ..objects.grid import PLACEMENT
from ..objects.targets import chosen, for_drawing
from ..planes import Plane
from ..workspace import REDO_KEY, UNDO_KEY, redo, undo
from .pointer import Pointer
from .preview import Preview, Sketch
from .settings import TraceSettings
from .worker import CallSoon, Worker

# A result that is ready within this many seconds is drawn in the same frame as its gesture.
PATIENCE = 0.010


class MouseTool(ABC):
    """A tool that is on from its creation until `stop`, or until the user turns to something else.

    The target layer stays in pan and zoom mode, so both keep working.

    Parameters
    ----------
    viewer, image, target
        Where to work. An image with no layer of outlines gets one.
    settings
        The live-wire's settings.
    call_soon
        As in `Worker`. Without it, every gesture waits for its result.
    """

    message = Signal(str)
    stopped = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        image: ImageLayer | None = None,
        target: Shapes | None = None,
        settings: TraceSettings | None = None,
        call_soon: CallSoon | None = None,
    ) -> None:
        self.viewer = viewer = unwrap(viewer)
        self._settings = settings or TraceSettings()
        plane, _ = chosen(viewer, image, target)
        self._plane: Plane | None = plane
        self.image = image = plane.layer
        self._settings.wire(plane.pixels)  # refuses bad images before anything changes
        self.view = for_drawing(viewer, image, target)[1]
        target = self.view.layer
        if target.ndim < image.ndim - plane.axes[0]:
            raise ValueError(f"“{target.name}” lacks the displayed axes. Choose a new layer.")
        self._worker = Worker(self._report, self._draw, call_soon)
        self._patience = None if call_soon is None else PATIENCE
        self._preview = Preview(viewer, image)
        self._undrawn: list[Sketch | None] = []
        self.active = True

        self.add_layer(self._preview.layer, len(viewer.layers))
        target.mode, target.visible, target.selected_data = "pan_zoom", True, set()
        self._borrowed = ExitStack()
        self._borrow_mouse()
        keys = {UNDO_KEY: partial(self._travel, undo), REDO_KEY: partial(self._travel, redo)}
        for key, action in {**keys, **self._keys()}.items():
            previous = target.keymap.get(coerce_keybinding(key))
            target.bind_key(key, lambda _, act=action: self._attempt(act), overwrite=True)
            self._borrowed.callback(target.bind_key, key, previous, overwrite=True)
        self.listen(viewer.scene.camera.events.zoom, lambda _: self._preview.redraw())
        for name in ("point", "order", "ndisplay"):
            self.listen(viewer.dims.events[name], self._on_dims)
        for emitter in (target.events.mode, viewer.layers.selection.events.changed):
            self.listen(emitter, self._on_attention)
        self.listen(viewer.layers.events.removed, self._on_attention)
        for name in PLACEMENT:
            self.listen(image.events[name], lambda _: self.end())
        self._carried_over = False
        self.listen(image.events.data, lambda _: None if self._carried_over else self.end())

    @property
    def target(self) -> Shapes:
        """The layer that has the mouse."""
        return self.view.layer

    @property
    def busy(self) -> bool:
        """Whether the tool is still catching up with the user."""
        return self._worker.busy

    def configure(self, settings: TraceSettings) -> None:
        """Go on with other settings."""
        self._settings = settings

    def add_layer(self, layer: Layer, position: int) -> None:
        """Add a layer without letting it take the selection, which would end the tool."""
        self._adding = True
        self.viewer.layers.insert(position, layer)
        self.viewer.layers.selection.active = self.target
        self._adding = False

    def remove_layer(self, layer: Layer) -> None:
        """Remove a layer, unless the user has already."""
        if layer in self.viewer.layers:
            self.viewer.layers.remove(layer)

    def wait(self) -> None:
        """Block until every gesture so far has had its effect."""
        self._worker.wait()

    @contextmanager
    def carried_over(self) -> Iterator[None]:
        """Stay on while the layers take another image and table: restarting is slow."""
        self._interrupt()
        self.wait()
        self._carried_over = True
        try:
            yield
        finally:
            self._carried_over = False

    def stop(self) -> None:
        """Turn the tool off. Accepted work is kept."""
        self.end()
        self._worker.wait(self._patience and 0.05)

    def end(self) -> None:
        """Turn the tool off from within an event, and change the layers only after it."""
        if self.active:
            self.active = False
            self._borrowed.close()
            self._interrupt()
            self._worker.defer(partial(self.remove_layer, self._preview.layer))
            self.stopped.emit()

    def listen(self, emitter: Any, callback: Callable[[Any], object]) -> None:
        """Connect to a napari event for as long as the tool is on."""
        emitter.connect(callback)
        self._borrowed.callback(emitter.disconnect, callback)

    @abstractmethod
    def _keys(self) -> Mapping[Any, Callable[[], object]]: ...

    @abstractmethod
    def _on_move(self, pointer: Pointer) -> None: ...

    @abstractmethod
    def _on_press(self, layer: Shapes, event: Any) -> Iterator[None]: ...

    @abstractmethod
    def _on_double_click(self, layer: Shapes, event: Any) -> None: ...

    @abstractmethod
    def _interrupt(self) -> None:
        """Put away the gesture in progress, without waiting."""

    def _travel(self, through_history: Callable[[ViewerModel], None]) -> None:
        self._worker.wait(self._patience)
        through_history(self.viewer)
        self._preview.show(None)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except (ValueError, OSError) as error:
            self._report(error)

    def _pointer(self, event: Any) -> Pointer | None:
        return None if self._plane is None else Pointer.of(event, self.viewer, self.image)

    def _show(self, sketch: Sketch | None) -> None:
        """Draw a sketch, unless a newer one is about to be handed over too."""
        self._undrawn = [sketch]

    def _draw(self) -> None:
        if self._undrawn and self.active:
            self._preview.show(self._undrawn.pop())

    def _borrow_mouse(self) -> None:
        def on_move(layer: Shapes, event: Any) -> None:
            if not event.is_dragging and (pointer := self._pointer(event)):
                self._on_move(pointer)

        for callbacks, callback in (
            (self.target.mouse_move_callbacks, on_move),
            (self.target.mouse_drag_callbacks, self._on_press),
            (self.target.mouse_double_click_callbacks, self._on_double_click),
        ):
            callbacks.append(callback)
            self._borrowed.callback(callbacks.remove, callback)
        callbacks = self.viewer.mouse_double_click_callbacks
        for zoom in [c for c in callbacks if getattr(c, "__name__", "") == "double_click_to_zoom"]:
            callbacks.remove(zoom)
            self._borrowed.callback(callbacks.append, zoom)

    def _on_dims(self, event: Any) -> None:
        if self.viewer.dims.ndisplay != 2:
            self.end()
            return
        try:
            plane = Plane.displayed(self.viewer, self.image)
        except ValueError as error:
            plane = None
            self.message.emit(str(error))
        if plane != self._plane:
            self._plane = plane
            self._interrupt()
            self._worker.wait(self._patience)

    def _on_attention(self, event: Any) -> None:
        if self._adding:
            return
        layers = self.viewer.layers
        present = all(layer in layers for layer in (self.image, self.target, self._preview.layer))
        if not (present and layers.selection == {self.target} and self.target.mode == "pan_zoom"):
            self.end()

    def _report(self, error: Exception) -> None:
        self.message.emit(str(error) or repr(error))
        if not isinstance(error, ValueError | OSError):
            logging.getLogger(__name__).error("The live-wire failed", exc_info=error)
