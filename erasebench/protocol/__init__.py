"""What makes two numbers comparable: splits, seeds, and hashes of data and code."""
