"""The agent's trace, rebuilt from the messages of one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from propcache import cached_property

from . import frameworks
from .messages import Call, Tool, clip, digest
from .reading import Observation, Reading


@dataclass(slots=True)
class Turn:
    """One reply of the model: the messages from `first` to `last`."""

    first: int
    last: int
    output: str
    calls: tuple[Call, ...]
    key: str = ""
    signature: str = ""  # of its last signed thinking
    reasoning: str = ""  # see `Message.reasoning`


@dataclass(slots=True)
class Step:
    """An observation, and the call that it answers where that is in view."""

    key: str  # depends on content alone, so it outlives the client's edits elsewhere
    message: int
    turn: int  # index into `Trace.turns`; -1 before the first
    call: Call | None
    observation: Observation
    is_late: bool = False  # its call was made in an earlier turn, or was answered before

    @property
    def tool(self) -> str:
        return self.call.name if self.call else self.observation.result.tool

    @property
    def label(self) -> str:
        return self.call.label if self.call else self.tool or self.observation.peer or "the tool"

    @property
    def ref(self) -> str:
        """The handle by which the model can recall the original.

        It opens with a letter, because some servers parse a value such as 4172e3 as a number.
        """
        return f"r{self.observation.digest[:6]}"

    @property
    def summary(self) -> str:
        outcome = "failed: " if self.observation.failed else ""
        return f"{self.label} -> {outcome}{clip(self.observation.text, 160)}"

    @property
    def outcome(self) -> tuple[str, str]:
        """Equal for the same call with the same original result."""
        return self.call.signature if self.call else "", self.observation.digest


@dataclass
class Trace:
    readings: Sequence[Reading]
    tools: Mapping[str, Tool]
    turns: list[Turn] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    last_signed: int = -1  # the latest message with signed thinking; all before it is bound
    _seen: dict[str, int] = field(default_factory=dict)
    _last_id: str = ""

    @cached_property
    def opening(self) -> Sequence[Reading]:
        return self.readings[: self.turns[0].first] if self.turns else self.readings

    @cached_property
    def instructions(self) -> str:
        return "\n".join(r.words for r in self.opening if r.message.role == "system")

    @cached_property
    def task(self) -> str:
        return _spoken(self.opening)

    @cached_property
    def task_digest(self) -> str:
        return digest(self.task)

    @property
    def team_task(self) -> str:
        """The task without the words of named peers, in a conversation that opens with some."""
        unnamed = [r for r in self.opening if not any(seen.peer for seen in r.observations)]
        return _spoken(unnamed) if len(unnamed) < len(self.opening) else ""

    @property
    def task_message(self) -> int | None:
        """The last message of the task."""
        spoken = [i for i, r in enumerate(self.opening) if r.message.role == "user" and r.words]
        return spoken[-1] if spoken else None

    @cached_property
    def agent(self) -> str:
        """The agent's own name where its prompts give one, else a name for its instructions."""
        for prompt in (self.task[:200], self.instructions[:200]):
            if named := frameworks.AGENT.search(prompt):
                return next(filter(None, named.groups())).strip()
        return f"agent-{digest(self.instructions[:200])[:4]}" if self.instructions else "agent"

    @cached_property
    def is_opening(self) -> bool:
        return not self.turns and all(step.observation.peer for step in self.steps)

    def is_latest(self, step: Step) -> bool:
        """Whether the model has yet to answer this step."""
        return not self.turns or step.message >= self.turns[-1].last

    def next_turn(self, reply: Sequence[Reading]) -> Turn:
        """The turn that a reply will be, once the client sends it back."""
        turn = _turn(reply, 0, len(reply) - 1)
        key = self._placed(turn)
        turn.key = f"{key}.{self._seen.get(key, 0)}"
        return turn

    def _add(self, turn: Turn) -> None:
        key = self._placed(turn)
        if turn.calls and turn.calls[0].id:
            self._last_id = turn.calls[0].id
        turn.key = self._numbered(key)
        self.turns.append(turn)

    def _placed(self, turn: Turn) -> str:
        """Two runs of one task can both say "Done", so a turn without an id borrows the last."""
        return turn.key if turn.calls and turn.calls[0].id else self._last_id + turn.key

    def _numbered(self, key: str) -> str:
        """Ids can be missing or reused, so equal content is told apart by counting."""
        count = self._seen.get(key, 0)
        self._seen[key] = count + 1
        return f"{key}.{count}"


def build(readings: Sequence[Reading], tools: Mapping[str, Tool]) -> Trace:
    trace = Trace(readings, tools)
    waiting: list[Call] = []
    call: Call | None = None
    by_id: dict[str, Call] = {}
    scripted: set[str] = set()
    first = -1
    for index, reading in enumerate(readings):
        message = reading.message
        if message.scripted:
            scripted.update(message.scripted)
        if message.role == "assistant":
            first = index if first < 0 else first
            if message.signature:
                trace.last_signed = index
            following = readings[index + 1].message.role if index + 1 < len(readings) else ""
            if following != "assistant" or reading.observations:
                turn = _turn(readings, first, index)
                trace._add(turn)
                waiting, call, first = list(turn.calls), None, -1
                by_id.update((each.id, each) for each in turn.calls if each.id)
        if trace.turns and reading.observations and reading.observations[0].headed:
            waiting = list(readings[trace.turns[-1].last].tagged_calls)
        previous = None
        for observation in reading.observations:
            result = observation.result
            if not (trace.turns or result.failed or message.passages[observation.passage].result):
                continue  # before the model has acted, this can only be the task
            if observation.merged and len({each.name for each in waiting}) > 1:
                continue  # any part of it could be a file, or come from an exempt tool
            if result is not previous:  # the parts of one result share their call
                call = None if observation.peer else _answered(waiting, observation)
            previous = result
            if observation.headed and not call:
                continue  # the model made no such call, so a person may have pasted this
            if frameworks.PLACEHOLDER.fullmatch(observation.text):
                continue  # different results would look like one that repeats
            if result.call_id in scripted:
                continue  # the script parses it, and the model never sees it
            key = f"{call.id}{call.signature}" if call else result.call_id
            key = trace._numbered(key + observation.digest)
            # A result may come turns after its call. Stored keys do not name the call then.
            late = None if call else by_id.get(result.call_id)
            step = Step(key, index, len(trace.turns) - 1, call or late, observation, bool(late))
            trace.steps.append(step)
    return trace


def _spoken(readings: Sequence[Reading]) -> str:
    said = (r.as_task.strip() for r in readings if r.message.role == "user")
    return "\n".join(filter(None, said))


def _turn(readings: Sequence[Reading], first: int, last: int) -> Turn:
    """Clients drop or restyle the text beside calls, so calls alone name a turn that has them."""
    if first == last:
        output, calls = readings[first].words, readings[first].calls
        signature, reasoning = readings[first].message.signature, readings[first].message.reasoning
    else:
        parts = readings[first : last + 1]
        output = "".join(part.words for part in parts)
        calls = tuple(call for part in parts for call in part.calls)
        signature = next(filter(None, (part.message.signature for part in reversed(parts))), "")
        reasoning = "".join(part.message.reasoning for part in parts)
    if len(calls) == 1:
        key = calls[0].id + calls[0].signature
    elif calls:
        key = digest(*(call.id + call.signature for call in calls))
    else:
        key = readings[first].digest if first == last else digest(" ".join(output.split()))
    return Turn(first, last, output, calls, key, signature, reasoning)


def _answered(waiting: list[Call], observation: Observation) -> Call | None:
    """Take the call that an observation answers: by id, else by tool, else in order."""
    if observation.call:
        return observation.call
    result = observation.result
    for index, call in enumerate(waiting):
        if call.alias and result.alias and call.alias != result.alias:
            continue
        if call.id == result.call_id if result.call_id else result.tool in ("", call.name):
            return waiting.pop(index)
    return None
