"""What the Search panel does with layers, without Qt."""
