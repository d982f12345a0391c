"""The built-in finders, which estimate identity groups from embeddings with few or no labels."""
