"""One set of rules, which the hooks and the proxy both apply."""
