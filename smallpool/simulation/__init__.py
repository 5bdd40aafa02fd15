"""A whole network on one machine, running the code that is deployed."""
