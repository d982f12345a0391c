"""What the leakage metrics and the attackers share."""
