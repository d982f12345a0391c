"""Files from outside: downloads, and text that people wrote."""
