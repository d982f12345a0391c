"""Fit and score a cell, and work out which of these two stages are already stored."""
