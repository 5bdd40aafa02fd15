"""Boosted trees that a network grows together."""
