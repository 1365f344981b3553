"""Stop adding markers where a request was refused with them and accepted without."""

from collections.abc import Sequence
from itertools import takewhile

from ...support.cache import Cache
from ...support.logs import log
from ...values import Request

_PAUSE = 3_600  # seconds; the refusal may have had another cause
_ACCEPTED = 0.0  # in place of the time of a refusal


class Refusals:
    """Kept for each caller, so that one caller's bad request costs no other its cache."""

    def __init__(self) -> None:
        self._at: Cache[tuple[str, str, str, int], float] = Cache(2 << 20)

    def without(self, request: Request, lifetimes: Sequence[int]) -> list[int]:
        """The lifetimes, shortest first, up to one that was lately refused."""

        def is_allowed(lifetime: int) -> bool:
            return request.started - (self._at.get(_key(request, lifetime)) or _ACCEPTED) > _PAUSE

        return list(takewhile(is_allowed, lifetimes))

    def accepted(self, request: Request, lifetime: int) -> None:
        self._at.put(_key(request, lifetime), _ACCEPTED)

    def refused(self, request: Request, lifetime: int) -> None:
        """An upstream that took them last time is given one more chance."""
        if self._at.get(key := _key(request, lifetime)) == _ACCEPTED:
            self._at.drop(key)
            return
        self._at.put(key, request.started)
        log.warning(
            "%s refused a request with added cache markers, so they are left out for an hour. "
            "If it never takes them, set cache_markers to off.",
            request.upstream.address,
        )


def _key(request: Request, lifetime: int) -> tuple[str, str, str, int]:
    return request.caller.scope, request.upstream.address, request.prompt.model, lifetime
