import numpy as np
from napari.components import ViewerModel

from napari_sleuth import choose_channels, set_pixel_size
from napari_sleuth.viewer.planes import Plane
from napari_sleuth.widgets.channels import ImageSettings


def test_the_controls_and_the_console_follow_each_other(qtbot):
    viewer = ViewerModel()
    layers = viewer.add_image(np.zeros((3, 8, 8)), channel_axis=0, name=["DAPI", "GFP", "Cy5"])
    settings, plane = ImageSettings(viewer, lambda: layers[1]), Plane.displayed(viewer, layers[1])
    qtbot.addWidget(settings.widget.native)

    def ticked():
        return tuple(box.text for box in settings.boxes if box.value)

    assert ticked() == ("GFP",)
    settings.boxes[0].native.click()
    assert plane.channels == ticked() == ("DAPI", "GFP")
    choose_channels(viewer, "Cy5", layers[0])
    assert ticked() == ("Cy5",)
    settings.boxes[2].native.click()
    assert plane.channels == ticked() == ("GFP",)

    qtbot.keyClicks(settings.size.native, "0,x25\r")
    assert (plane.image.pixel_size, plane.image.unit) == ((0.25, 0.25), "µm")
    set_pixel_size(viewer, 80, "nm")
    assert (settings.size.value, settings.unit.value) == ("80", "nm")
