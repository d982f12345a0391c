"""Interpret the columns of a batch: as text, numbers, vectors, features, labels or keys."""
