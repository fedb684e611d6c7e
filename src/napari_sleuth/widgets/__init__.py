"""The panels, and the parts that they share."""
