"""What looks wrong in a table."""
