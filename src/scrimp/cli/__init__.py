"""Commands: each parses its arguments, calls a lower layer and prints."""
