"""The ways in which several datasets get their concept's labels, and balance them."""
