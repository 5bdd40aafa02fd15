"""Each kind of outcome has one owner: a file here, a line in `registry` and one in `words`."""
