"""Training under epsilon, on noisy totals alone."""
