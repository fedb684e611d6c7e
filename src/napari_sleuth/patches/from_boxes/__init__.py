"""Training detectors from a few boxes. `training` runs the steps."""
