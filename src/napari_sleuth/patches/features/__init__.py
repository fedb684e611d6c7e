"""What detectors see: pyramids of HOG, colour and DINOv2 cells."""
