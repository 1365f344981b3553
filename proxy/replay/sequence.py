"""Put the requests of logs in the order in which they were sent, and find their replies.

Both steps look only so far ahead, so that a log of any size takes little memory.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from ..support.cache import Cache
from .recording import Recording, Reply

_LOOK_AHEAD = 32 << 20  # bytes of requests
_MOST_RUNS = 100  # of one task at the same time


def in_order(
    requests: Iterable[tuple[float, Recording]], leave_out: Callable[[Recording, str], None]
) -> Iterator[Recording]:
    """By the time that stands beside each, since many loggers export the newest first."""
    heap, size, passed = list[tuple[float, int, Recording]](), 0, 0.0
    for number, (at, request) in enumerate(requests):
        if at < passed:
            leave_out(request, "is too far out of the order of times: sort the log, oldest first")
            continue
        heapq.heappush(heap, (at, number, request))
        size += request.size
        while size > _LOOK_AHEAD:
            passed, _, oldest = heapq.heappop(heap)
            size -= oldest.size
            yield oldest
    yield from (request for *_, request in sorted(heap))


def with_replies(requests: Iterable[Recording]) -> Iterator[Recording]:
    """Each request waits a while, since its reply shows only in the history of the next."""
    waiting, size = deque[Recording](), 0
    # The replies that are still unknown, by place. Several runs of one task may stand at the same.
    unknown: Cache[int, deque[Reply]] = Cache(2 * _LOOK_AHEAD)
    for request in requests:
        if (link := request.link) and request.is_new:
            file = None if link.at else request.origin.file  # only times can join two files
            places = [hash((place, file)) for place in link.places]
            here, *before = map(unknown.get, places)
            if nearest := next((replies for replies in before if replies is not None), None):
                reply = nearest.pop()
                reply.items = reply.items or link.latest_reply
                request.reply.has_own_time &= request.reply.at != reply.at
            unknown.put(places[0], deque([*(here or ()), request.reply], _MOST_RUNS), request.size)
        waiting.append(request)
        size += request.size
        while size > _LOOK_AHEAD:
            size -= (oldest := waiting.popleft()).size
            yield oldest
    yield from waiting
