"""The built-in erasers, one method in each file. The folders hold code that they share."""
