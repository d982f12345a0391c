"""The tools that several metrics share: trained probes, and searches for nearest neighbours."""
