"""What an operator does. It all goes through the database, which `serve` watches."""
