"""From stored results to tables with intervals and places. It loads no plugin and no torch."""
