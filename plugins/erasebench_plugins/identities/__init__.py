"""Identity groups: their common names, and the terms that define them."""
