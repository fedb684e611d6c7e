"""Sphinx settings. The pages are plain Markdown, so that they also read well in the repository."""

project = "napari-sleuth"
copyright = "the napari-sleuth developers"

extensions = ["myst_parser"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = project
