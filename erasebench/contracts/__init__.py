"""What an eraser, a dataset and a metric promise, and what they are given."""
