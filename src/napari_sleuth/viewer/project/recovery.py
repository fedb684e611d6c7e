"""Offering back the work that was done on lone images."""

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...images import Image, open_images
from ...objects import Objects
from ...progress import Progress
from ...project.fingerprints import of_pixels
from ...project.kept import Work, kept_work, resume
from ..images.display import Display, prepare
from ..jobs import Job, Steps, console_line, counted
from ..layers import default_image, own_layers
from ..objects.targets import FOUND
from ..objects.views import new_view
from ..planes import Plane, image_of
from ..showing import show_image
from ..workspace import Workspace


def shown_image(viewer: ViewerModel) -> Image | None:
    """Return the image that is selected and visible, if the viewer has any."""
    return image_of(viewer, default_image(viewer)) if own_layers(viewer, ImageLayer) else None


def offer(image: Image | None) -> Work | None:
    """Return the latest kept work on an image or, without one, on any file that is still there."""
    return next((x for x in kept_work(image) if image or (x.file and x.file.exists())), None)


@console_line
def restore_work(viewer: ViewerModel, work: Work | None = None) -> Job:
    """Bring back the objects of the selected image, as they were at the last crash or quit.

    In an empty viewer, the file that was worked on last is opened. Returns the Shapes layer.
    """
    workspace, image = Workspace.of(viewer), shown_image(viewer)
    layer = None if image is None else default_image(viewer)

    def find(progress: Progress) -> tuple[Work, Display | None]:
        if (found := work or offer(image)) is None:
            raise ValueError("No earlier work on this image was kept.")
        if image is not None and found.key != of_pixels(image):
            raise ValueError(f"That work is of {found.name}. Open that image first.")
        if image is not None or found.file is None:
            return found, None
        for each in open_images(found.file):
            if found.key == of_pixels(each):
                return found, prepare(each)
        raise ValueError(f"{found.file} has changed. Open the image that was worked on.")

    def finish(result: tuple[Work, Display | None]) -> Steps:
        found, display = result
        plane = Plane.of(layer if display is None else show_image(viewer, display)[0], None, viewer)
        view = new_view(viewer, plane, FOUND, Objects())
        with view.deferred():
            view.show(resume(found, workspace.history, workspace.message), view.grid)
        yield from view.drawing()
        workspace.message(f"Brought back {counted(len(view.objects.accepted()), 'object')}.")
        return view.layer

    return Job(find, finish)
