"""The live-wire as a mouse tool on a Shapes layer."""
