"""What is stored: results, packs, fits and measurements. Each format has a version."""
