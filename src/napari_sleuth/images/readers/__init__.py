"""One module for each kind of file. Its `read` returns the images, from headers alone."""
