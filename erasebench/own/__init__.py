"""The user's own data: read it, rank erasers on it, audit it, and ship an eraser for it."""
