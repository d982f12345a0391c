"""Ways to derive and balance a concept's labels, which several datasets share."""
