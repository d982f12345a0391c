"""Find, download and check the raw files that datasets and metrics read."""
