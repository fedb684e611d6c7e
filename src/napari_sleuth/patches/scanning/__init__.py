"""Scoring every window of a pyramid, and keeping the peaks."""
