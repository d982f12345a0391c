"""How erasers prepare their input: by skipping dead columns, binning numbers or hashing rows."""
