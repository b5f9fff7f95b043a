"""Secure randomness. It differs on every call, so what is made from it belongs in a child that is written once."""

from ._host import host


def token_bytes(count: int) -> bytes:
    """So many random bytes."""
    if not 0 <= count < 2**32:
        raise ValueError(f"cannot make {count} random bytes")
    return host().entropy(count)
