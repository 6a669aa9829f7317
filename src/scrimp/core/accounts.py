"""Names a login or a key without keeping it."""

from xxhash import xxh3_128_hexdigest


def account_id(secret: str) -> str:
    return secret and xxh3_128_hexdigest(secret.encode(errors="replace"))[:8]
