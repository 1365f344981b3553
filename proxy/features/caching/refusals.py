"""Stop adding markers where the first request that had them was refused."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

from ...support.cache import Cache
from ...support.logs import log
from ...values import Request

_MALFORMED = (400, 422)
_PAUSE = 3_600  # seconds; the refusal may have had another cause
_ACCEPTED = -math.inf


class Refusals:
    """Kept for each caller, so that one caller's bad request costs no other its cache."""

    def __init__(self) -> None:
        self._at: Cache[tuple[str, str, str, int], float] = Cache(2 << 20)

    def without(self, request: Request, lifetimes: Sequence[int]) -> list[int]:
        """The lifetimes, shortest first, up to one that was lately refused."""

        def is_allowed(lifetime: int) -> bool:
            return request.started - (self._at.get(_key(request, lifetime)) or _ACCEPTED) > _PAUSE

        return list(takewhile(is_allowed, lifetimes))

    def learn(self, request: Request, lifetime: int, status: int) -> None:
        key = _key(request, lifetime)
        if status == 200:
            self._at.put(key, _ACCEPTED)
        elif status in _MALFORMED and self._at.get(key) != _ACCEPTED:
            self._at.put(key, request.started)
            log.warning(
                "%s refused a request with added cache markers, so they are left out for an hour. "
                "If it never takes them, set cache_markers to off.",
                request.upstream.address,
            )


def _key(request: Request, lifetime: int) -> tuple[str, str, str, int]:
    return request.caller.scope, request.upstream.address, request.prompt.model, lifetime
