"""Checking that two pictures show the very same thing, by their geometry and their pixels."""
