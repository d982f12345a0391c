"""The counting, the statistics and the checks behind the metric `leakage-bound`."""
