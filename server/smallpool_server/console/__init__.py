"""The operator's web console. It shows only what the coordinator already holds."""
