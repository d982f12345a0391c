"""What the methods for batch effects share."""
