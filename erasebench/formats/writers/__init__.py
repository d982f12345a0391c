"""Writers for each file format, and the erased file that `apply` writes through them."""
