"""From vectors to a ranking. The paper's method is in `published`, and the rest is the default."""
