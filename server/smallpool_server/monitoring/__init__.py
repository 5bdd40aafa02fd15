"""How the network's models do on outcomes that arrived later, from totals alone."""
