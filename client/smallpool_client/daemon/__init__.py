"""`client run`: a light process that stays connected, and a worker for the numerics."""
