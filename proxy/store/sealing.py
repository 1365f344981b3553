"""Encrypt each record under its own name.

A record's name is made of hashes of the caller's credential and of the history that it belongs
to, and is never stored. So only a request that brings the same history can find the record or
read it, and there is no key to keep.
"""

from functools import lru_cache
from hashlib import blake2b

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from .base import FOR_DISPLAY, TAG

# This cipher may reuse a nonce. All that it then gives away is that two values are equal.
_NONCE = bytes(12)


@lru_cache(4096)
def address(name: str) -> str:
    """The key under which the store holds the record."""
    kind = FOR_DISPLAY if name.startswith(FOR_DISPLAY) else ""
    return kind + _hash(name, b"address")[:16].hex()


def seal(name: str, data: bytes, run: str) -> bytes:
    return tag(run) + AESGCMSIV(_hash(name, b"cipher")).encrypt(_NONCE, data, None)


def unseal(name: str, stored: bytes) -> bytes:
    """Empty if the record is damaged."""
    try:
        return AESGCMSIV(_hash(name, b"cipher")).decrypt(_NONCE, stored[TAG:], None)
    except InvalidTag:
        return b""


def tag(run: str) -> bytes:
    """`run` is from `keys.run`, or empty for what belongs to no run."""
    return run[:TAG].ljust(TAG).encode()


def _hash(name: str, purpose: bytes) -> bytes:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=32, person=purpose).digest()
