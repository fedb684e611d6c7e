import pytest
from drawn import rings

from napari_sleuth import train_detectors


@pytest.fixture(scope="session")
def ring_detector():
    image, boxes = rings()
    return train_detectors([image], [boxes[:2]], "ring")
