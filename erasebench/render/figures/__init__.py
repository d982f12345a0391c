"""Tables as figures. All but `plotting` need the `plots` extra."""
