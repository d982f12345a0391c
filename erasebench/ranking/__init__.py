"""From stored results to standings with intervals and ranks. It loads no plugin and no torch."""
