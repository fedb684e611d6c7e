"""Correcting objects: adding, rejecting, splitting, merging and classing them."""
