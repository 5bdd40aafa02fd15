"""The one primitive: members answer a query, and only the total is used."""
