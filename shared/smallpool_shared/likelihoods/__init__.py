"""How an outcome depends on a score, one kind of outcome to a file."""
