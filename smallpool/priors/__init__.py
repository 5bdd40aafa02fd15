"""Transfer priors: built from public tables, saved, and loaded."""
