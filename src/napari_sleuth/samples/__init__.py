"""Sample data, made without any download."""
