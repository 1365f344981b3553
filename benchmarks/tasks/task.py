"""What a task is, and how its answer is checked."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Tool = Callable[..., str]  # the model is shown its name, parameters and docstring


@dataclass(frozen=True)
class Task:
    question: str
    tools: Sequence[Tool]
    answer: str
    decoys: Sequence[str]  # wrong values that the tools also return

    def accepts(self, reply: str) -> bool:
        """Whether the reply gives the answer and no decoy, so that quoting everything fails."""
        return _states(reply, self.answer) and not any(_states(reply, d) for d in self.decoys)


# Given the rough length of a large result, in characters. Each call makes tools with fresh state.
Builder = Callable[[int], Task]


def _states(reply: str, value: str) -> bool:
    """Whether the value stands whole: 41 is not in 410, 4.41 or 41.5."""
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", reply)
    return bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(value)}(?!\w|\.\d)", plain, re.I))
