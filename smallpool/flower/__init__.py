"""Carrying a network's messages over a Flower federation."""
