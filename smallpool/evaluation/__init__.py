"""How well a network predicts rows that it did not learn from."""
