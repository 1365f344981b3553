"""What a provider says that a request used."""

from __future__ import annotations

from typing import Any

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True):
    """A provider's own count. `input` includes `cached` and `cache_write`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0

    @classmethod
    def of(cls, *counts: Any) -> Usage:
        return cls(*(n if isinstance(n, int) and 0 < n < 1 << 40 else 0 for n in counts))

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(getattr(self, f) + getattr(other, f) for f in self.__struct_fields__))
