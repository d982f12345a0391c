"""What several metrics measure with: trained probes, and exact neighbourhoods."""
