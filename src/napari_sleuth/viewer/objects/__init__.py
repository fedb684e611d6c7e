"""Layers as views of a table of objects."""
