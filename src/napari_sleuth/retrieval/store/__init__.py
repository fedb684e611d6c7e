"""The index on disk, and how it is brought up to date."""
