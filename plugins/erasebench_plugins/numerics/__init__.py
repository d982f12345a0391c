"""Numerical helpers for all sorts of plugin: scaling, work in blocks of rows, and training."""
