"""Read and change the flags of another program's command line."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Arguments:
    words: list[str]
    start: int = 1  # of the program's own arguments, which is later after `npx PACKAGE`

    def __post_init__(self) -> None:
        self.original_length = len(self.words)

    @property
    def options(self) -> list[str]:
        """The arguments before any `--`."""
        own = self.words[self.start :]
        return own[: own.index("--")] if "--" in own else own

    def has(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for _, value in self._found(names)]

    def value(self, *names: str) -> str:
        return ["", *self.values(*names)][-1]

    def add(self, *names: str, value: str) -> None:
        """Give a flag once more, after its last use, so that this value wins."""
        end = max((place.stop for place, _ in self._found(names)), default=self.start)
        self.words[end:end] = names[0], value

    def replace(self, *names: str, value: str) -> None:
        for place, _ in reversed(list(self._found(names))):
            del self.words[place]
        self.add(*names, value=value)

    def _found(self, names: tuple[str, ...]) -> Iterator[tuple[slice, str]]:
        words = enumerate(self.options, self.start)
        for at, word in words:
            name, equals, value = word.partition("=")
            if word in names:
                yield slice(at, at + 2), next(words, (0, ""))[1]
            elif equals and name in names:
                yield slice(at, at + 1), value
            elif word[:2] in names:  # as in -pwork
                yield slice(at, at + 1), word[2:]
