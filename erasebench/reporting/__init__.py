"""From stored results to tables. Nothing here loads a plugin or imports torch."""
