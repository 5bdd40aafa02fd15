"""What a network learns, as data."""
