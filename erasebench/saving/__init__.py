"""Fitted erasers on disk, without pickle."""
