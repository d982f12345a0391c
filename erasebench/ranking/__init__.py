"""Turn stored results into scores, intervals and ranks, without loading any plugin or torch."""
