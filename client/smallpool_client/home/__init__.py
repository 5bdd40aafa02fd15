"""What a business stores. Importing these modules loads no numerical library."""
