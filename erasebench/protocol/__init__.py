"""What makes two numbers comparable: splits, seeds and hashes."""
