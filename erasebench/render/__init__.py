"""Tables in each output format. It loads no plugin and no torch."""
