"""What the linear erasers share: covariances, projections and linear classifiers."""
