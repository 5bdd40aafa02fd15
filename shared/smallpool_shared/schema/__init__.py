"""The network's public agreement, and rows that follow it."""
