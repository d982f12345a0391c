"""Benchmarks of speed and memory. docs/performance.md has the commands and their results."""
