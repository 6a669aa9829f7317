"""Real parts that the tests share: loopback providers, scratch homes and real clients."""
