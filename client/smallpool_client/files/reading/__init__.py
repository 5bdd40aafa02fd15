"""Tables as people save them, read into text, numbers and dates."""
