"""The business's own page and prediction endpoint. The daemon serves; `views` run in a worker."""
