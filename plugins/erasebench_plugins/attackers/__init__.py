"""The built-in attackers: models that try to predict the concept from erased vectors."""
