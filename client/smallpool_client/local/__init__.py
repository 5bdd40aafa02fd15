"""A business's own model, which never leaves it."""
