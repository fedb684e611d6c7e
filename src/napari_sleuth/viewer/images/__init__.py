"""Image layers as images, and images as layers."""
