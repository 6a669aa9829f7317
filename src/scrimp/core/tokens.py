"""Token counts estimated offline, for when no provider reports them."""


def estimate(size: int, model: str) -> int:
    """Tokens in `size` bytes of text."""
    return round(size / (2.6 if "claude" in model else 3.8))
