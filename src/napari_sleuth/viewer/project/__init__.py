"""A project in a viewer: one image at a time, with its objects."""
