"""The two linear classifiers: whitened LDA and a support vector machine."""
