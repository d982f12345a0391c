"""What several erasers, datasets or metrics share."""
