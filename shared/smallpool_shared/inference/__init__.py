"""Expectation propagation for the hierarchy, and conformal thresholds."""
