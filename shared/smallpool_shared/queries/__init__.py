"""Everything that a coordinator can ask, one query to a file."""
