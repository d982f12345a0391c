"""`tune`: search erasers' parameters on equal terms, without test rows."""
