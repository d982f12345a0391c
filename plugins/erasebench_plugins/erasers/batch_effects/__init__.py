"""What the methods that correct batch effects share."""
