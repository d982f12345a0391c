"""For a method's author: scaffold a plugin, check it, or enter through files."""
