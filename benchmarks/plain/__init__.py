"""Each method as its published recipe has it, with nothing done for speed."""
