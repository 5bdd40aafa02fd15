"""A simulated network as a scikit-learn estimator."""
