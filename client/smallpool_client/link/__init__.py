"""Talking to the coordinator."""
