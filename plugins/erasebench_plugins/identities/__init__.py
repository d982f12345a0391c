"""Identity groups: their common names, the terms that define them, and datasets that label them."""
