"""How a business answers queries, and the rules that guard its rows."""
