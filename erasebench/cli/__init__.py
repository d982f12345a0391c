"""One file per command. Each imports its machinery late, so that `--help` is instant."""
