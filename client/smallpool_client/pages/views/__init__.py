"""Worker tasks that turn a request's fields into the plain data that a template shows."""
