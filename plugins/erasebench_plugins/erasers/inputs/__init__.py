"""How erasers take their input: live columns, binned concepts, hashed rows."""
