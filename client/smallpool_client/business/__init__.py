"""What a business does with its data. The command line and the daemon's worker share it."""
