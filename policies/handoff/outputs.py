"""What an agent's reply could hand to another agent."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct
from propcache import cached_property

from ..history import frameworks
from ..history.messages import Call, parse_json, strings
from ..history.trace import Trace, Turn
from ..secrets import MASK
from .wording import Wording

SHORTEST = 16  # characters; less than this could match by chance
EDGE = 24  # characters of a text's start or end that must arrive, for the rest to count as cut off
_LEAD = 48  # characters of an opening, by which a receiver is linked to its sender
_TASK_ARGUMENTS = ("task", "input", "prompt", "request", "instruction", "instructions")
_LITERAL = re.compile(r'''"""(.{16,}?)"""|"([^"\n]{16,})"|'([^'\n]{16,})\'''', re.S)
_LABEL = re.compile(r"^[#*\- ]{0,5}([A-Za-z][\w ]{1,30}?)\**:\**(?=\s)", re.M)
_ANSWER = re.compile(r"Final Answer:\s*")

_FINISHING = re.compile(
    r"(final|submit)_?(answer|result|output|report)|(finish|complete)_task|finish|done"
    r"|attempt_completion|task_(done|complete)",
    re.I,
)
_END_OF_REASONING = re.compile(r"</(?:think|thinking|thought|reasoning)>\s*")


class Output(Struct, frozen=True, dict=True):
    text: str
    fields: dict[str, str]  # its labelled parts, where it has any
    mostly_masked: bool = False  # so much is hidden that its arrival cannot be confirmed

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.text)

    @cached_property
    def values(self) -> dict[str, Wording]:
        return {label: Wording(text) for label, text in self.fields.items()}

    @cached_property
    def scalars(self) -> list[Wording]:
        """The values of its JSON that are no text."""
        return [*map(Wording, set(_scalars(_data(self.text))))]

    @cached_property
    def serialised(self) -> list[str]:
        """JSON as a framework writes it again, once it has parsed it."""
        data = _data(self.text)
        return [json.dumps(data, ensure_ascii=False), str(data)] if data else []

    @cached_property
    def _edges(self) -> list[Wording]:
        """What is left of it and of its fields after any slice."""
        starts = (
            text.lstrip()[:EDGE].partition(MASK)[0] for text in (self.text, *self.fields.values())
        )
        return [Wording(edge) for edge in (*starts, self.text[-EDGE:].rpartition(MASK)[2])]

    def shows_in(self, prompt: Wording) -> bool:
        return any(map(prompt.holds, self._edges))

    @property
    def is_data(self) -> bool:
        return bool(self.fields) and self.text.lstrip().startswith(("{", "```"))

    @property
    def is_task(self) -> bool:
        return any(name in self.fields for name in _TASK_ARGUMENTS)


def answer(turn: Turn, trace: Trace) -> Output | None:
    """What the agent concluded, if this turn ends its work."""
    finishing = [each for each in turn.calls if _FINISHING.fullmatch(each.name)]
    call = turn.calls[-1] if turn.calls else None
    if call is None:
        text = _spoken(turn, trace)
    elif finishing:
        # The other arguments are a status or the like. With no more than that, it is a signal.
        text = max(strings(finishing[-1].values), key=len, default="")
        text = text if len(text) >= SHORTEST else _spoken(turn, trace)
    elif call.name == frameworks.CODE_TOOL and "final_answer(" in call.arguments:
        text = "\n".join(_literals(call.arguments.rpartition("final_answer(")[2]))
    else:
        return None
    return of(text) if len(text.strip()) >= SHORTEST else None


def aside(turn: Turn, trace: Trace) -> Output | None:
    """An answer with code in it can read as a call, but no client has run such a call."""
    has_ids = any(call.id for call in turn.calls)
    ever_run = any(step.call and not step.call.id for step in trace.steps[-1:])
    if not turn.calls or has_ids or ever_run:
        return None
    is_written = any(form.search(turn.output) for form in frameworks.CALLS)
    return of(_spoken(turn, trace)) if is_written else None


def of(text: str) -> Output:
    """White space at the start stays, since a slice counts it."""
    return Output(text.rstrip(), _fields(text.strip()))


def requests(turn: Turn, trace: Trace) -> Iterator[Output]:
    """For each call, the arguments that could be another agent's task."""
    for call in turn.calls:
        fields = {
            name: text
            for name, text in _arguments(call)
            if len(text) >= SHORTEST and " " in text
            # A search for the words of a shared task is no delegation.
            if name in _TASK_ARGUMENTS or text not in trace.task
        }
        if any(name in fields for name in _TASK_ARGUMENTS):
            fields.pop("description", None)  # beside a task, this is a title for people
        if len(fields) == 1:
            yield Output("".join(fields.values()), fields)
        elif fields:
            yield Output(json.dumps(fields, ensure_ascii=False), fields)


def leads(output: Output) -> set[str]:
    """Openings that a receiver's prompt would hold even if the rest were cut."""
    texts = (" ".join(text[: _LEAD * 4].split()) for text in (output.text, *output.fields.values()))
    return {text[:_LEAD] for text in texts if len(text) >= SHORTEST}


def _spoken(turn: Turn, trace: Trace) -> str:
    """Only for an agent that writes its thoughts out does a label say where they end."""
    *before, last = _ANSWER.split(text := _without_reasoning(turn.output))
    thinks = before and any("Thought:" in each for each in (text, trace.instructions, trace.task))
    return last if thinks else text


def _without_reasoning(text: str) -> str:
    """Frameworks take inline reasoning off. Some templates write its opening tag themselves."""
    end = _END_OF_REASONING.search(text)
    opening = text.find(f"<{end[0][2:].rstrip()}") if end else 0
    return text[end.end() :] if end and (opening < 0 or not text[:opening].strip()) else text


def _arguments(call: Call) -> Iterator[tuple[str, str]]:
    if call.name == frameworks.CODE_TOOL:
        for index, text in enumerate(_literals(call.arguments)):
            yield f"argument {index + 1}" if index else "task", text
    else:
        for name, value in call.values.items():
            yield name, "\n".join(strings(value)).strip()


def _literals(code: str) -> list[str]:
    found = (next(filter(None, match.groups())) for match in _LITERAL.finditer(code))
    return [text.replace("\\n", "\n").strip() for text in found]


def _fields(text: str) -> dict[str, str]:
    """The members of a JSON object, or the `Label: value` sections of a text."""
    if isinstance(value := _data(text), dict):
        bodies = ("\n".join(strings(each)) or "\n".join(_scalars(each)) for each in value.values())
        return {key: body for key, body in zip(value, bodies, strict=True) if body}
    parts = _LABEL.split(text)
    sections = zip(parts[1::2], parts[2::2], strict=True)
    return {label: body.strip() for label, body in sections if body.strip()}


def _data(text: str) -> object:
    return parse_json(text.strip().removeprefix("```json").strip("`"))


def _scalars(value: object) -> Iterator[str]:
    """The numbers and truth values in it, in order."""
    stack = [value]
    while stack:
        if isinstance(value := stack.pop(), dict | list):
            stack += reversed(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, int | float):
            yield str(value)
