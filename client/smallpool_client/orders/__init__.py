"""From an order log to a customer table."""
