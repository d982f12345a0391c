"""Run the command line, as in `python -m erasebench run`."""

from erasebench.cli.main import main

main(prog_name="erasebench")
