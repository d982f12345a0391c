"""Text that people write: its encodings, YAML, and entries such as `kram:epochs=50`."""
