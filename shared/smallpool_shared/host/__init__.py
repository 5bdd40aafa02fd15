"""What a coordinator and a client both need from their computer: the only I/O in this package."""
