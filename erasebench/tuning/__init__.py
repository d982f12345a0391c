"""Search erasers' parameters on equal terms, without test rows."""
