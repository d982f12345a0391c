"""The built-in erasers, datasets, metrics and suites. Reach them by name, not by import."""
