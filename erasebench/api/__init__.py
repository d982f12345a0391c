"""The workflows, for Python. Each function takes the flags of its command as arguments."""
