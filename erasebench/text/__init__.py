"""Helpers for text that people write or read: encodings, YAML, entries and parts of messages."""
