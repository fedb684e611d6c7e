"""What the Detect panel does, without Qt."""
