"""Base classes, layers and objectives of the erasers that train a network."""
