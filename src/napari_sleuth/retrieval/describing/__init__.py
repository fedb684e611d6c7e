"""From pixels to the vectors that are compared: BOW, VLAD, GIST, HSV and DINOv2."""
