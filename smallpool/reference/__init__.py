"""The linear model by MCMC. It sees every row, so it is a reference for simulation only."""
