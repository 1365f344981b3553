"""What is stored of a request's bill. Add fields with defaults, and never rename or remove one."""

from msgspec import Struct

# In the order in which they are tried.
CAUSES = ("model", "pause", "tools", "system", "history", "compaction", "unmarked", "unknown")
PARTS = ("opening", "history", "results", "output", "misses", "overhead", "other", "unsplit")
_LARGEST_SCALE = 4


class Miss(Struct, frozen=True, omit_defaults=True):
    """Input that the request before had sent too, and that was not read from the cache."""

    cause: str
    tokens: int
    cost: float = 0  # beyond that of reading it
    detail: str = ""


class Split(Struct, frozen=True, omit_defaults=True):
    """One request's cost, in dollars. What a miss added is in `miss`, and in no other part."""

    opening: float = 0  # the tools, and all before the model's first reply
    history: float = 0  # what was said since, but for results
    results: dict[str, float] = {}  # by tool
    output: float = 0
    miss: Miss | None = None
    definitions: float = 0  # the client's tools' part of `opening`
    offered: dict[str, float] = {}  # the largest tools' shares of that
    called: tuple[str, ...] = ()  # by the reply

    @property
    def parts(self) -> dict[str, float]:
        return {
            "opening": self.opening,
            "history": self.history,
            "results": sum(self.results.values()),
            "output": self.output,
            "misses": self.miss.cost if self.miss else 0,
        }


class Sent(Struct, frozen=True, omit_defaults=True):
    """A request, as far as the next one of its conversation is compared with it."""

    model: str
    at: float
    lifetime: float  # of the provider's cache, in seconds
    system: str = ""  # digests
    tools: str = ""
    history: str = ""
    messages: int = 0  # that `history` covers
    input: int = 0  # tokens, by the provider's count
    size: int = 0  # those of the prompt alone, where hosted tools made the model read it again
    estimate: int = 0  # the same by our own count
    held: int = 0  # those of `input` that it read from its cache or wrote to it
    opening: int = 0  # those of the opening prompt
    opening_estimate: int = 0  # the same by our own count

    @property
    def opening_digests(self) -> tuple[str, str]:
        return self.system, self.tools

    @property
    def scale(self) -> float:
        """The provider's tokens for each of ours. Images and thinking make it seem larger."""
        return min(self.size / self.estimate, _LARGEST_SCALE) if self.size and self.estimate else 1


class Opening(Struct, frozen=True):
    """Checksums by which a later system prompt or list of tools is found to differ."""

    pieces: tuple[int, ...]
    tools: dict[str, int]
