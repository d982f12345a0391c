"""Tools for a plugin's author: the commands `check` and `new-plugin`."""
