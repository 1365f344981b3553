"""What Messages and Converse have in common: a reply is one message, made of numbered blocks."""

from abc import abstractmethod
from collections.abc import Sequence

from msgspec import Raw

from . import rawjson
from .base import Answer, Dialect
from .rawjson import Json, objects


class Blocks(Dialect):
    system = "system"

    @abstractmethod
    def is_result(self, block: Json) -> bool: ...

    @abstractmethod
    def is_thinking(self, block: Json) -> bool: ...

    def without_thinking(self, item: Json) -> Json | None:
        if not isinstance(item.get("content"), list):
            return item
        blocks = [block for block in objects(item["content"]) if not self.is_thinking(block)]
        return item | {"content": blocks} if blocks else None

    def answered(self, following: Sequence[Raw], answers: Sequence[Answer]) -> list[Raw]:
        """All the results of a turn must open one user message."""

        def merged(content: Raw) -> list[Raw]:
            if isinstance(given := rawjson.decode(content), str):
                content = rawjson.raw([{"type": "text", "text": content}])
            results = range(sum(map(self.is_result, objects(given))))
            return self.with_results(rawjson.elements(content), results, answers)

        if not following or rawjson.decode(following[0]).get("role") != "user":
            following = [rawjson.raw({"role": "user", "content": []}), *following]
        return [rawjson.edit(following[0], ["content"], merged), *following[1:]]
