"""How predictions turn out: the log, later outcomes, drift, alerts and fairness."""
