"""Training as one program on the sum primitive, with no I/O."""
