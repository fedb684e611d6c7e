"""A finder that learns to outline any kind of object from a few examples."""
