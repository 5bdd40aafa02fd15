"""Differential privacy: accounting, noise, and what a private run publishes."""
