"""Baselines that follow each method's published recipe, with nothing done for speed."""
