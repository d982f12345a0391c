"""For a plugin's author: `check` and `new-plugin`."""
