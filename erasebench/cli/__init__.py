"""Commands turn flags into calls of workflows. They import late, so that `--help` is instant."""
