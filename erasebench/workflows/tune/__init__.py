"""`tune`: search each eraser's parameters on train and validation rows."""
