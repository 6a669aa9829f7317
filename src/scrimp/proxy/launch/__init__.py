"""Starts an agent through the proxy. One module knows how to point each agent at it."""
