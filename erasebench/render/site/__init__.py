"""Leaderboards as a static site, which works offline and without scripts."""
