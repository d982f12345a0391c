"""Covariances, projections, and the linear classifiers that find them."""
