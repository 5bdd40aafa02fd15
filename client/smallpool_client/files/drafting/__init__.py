"""Schemas: drafted from a sample, and kept as a file."""
