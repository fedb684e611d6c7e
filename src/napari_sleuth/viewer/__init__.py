"""Layers, coordinates and gestures. All of it works on a `ViewerModel`, without Qt."""
