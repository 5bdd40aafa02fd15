"""From a business's own table to rows that follow the schema."""
