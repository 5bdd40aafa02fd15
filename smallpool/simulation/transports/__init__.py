"""Ways to carry queries and answers. Each is a module here with `run(job) -> Outcome`."""

TRANSPORTS = ("memory", "grpc", "flower")
