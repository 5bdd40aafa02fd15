"""Secure aggregation: masks that hide each answer and cancel in the total."""
