"""Likelihoods and expectation propagation."""
