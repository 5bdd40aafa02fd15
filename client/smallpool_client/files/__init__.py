"""Tables as people save them, and their way into the schema."""
