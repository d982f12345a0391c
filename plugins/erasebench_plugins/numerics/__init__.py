"""Work on arrays and networks that knows no role: scaling, batches, training."""
