from erasebench.cli.main import main

main(prog_name="erasebench")
