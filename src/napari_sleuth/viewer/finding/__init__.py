"""Outline the rest: a finder learns from a viewer's objects, and finds more."""
