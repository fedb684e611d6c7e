"""Sorting a collection into classes from a few examples, by fusion and diffusion."""
