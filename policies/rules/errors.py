"""Failed calls. A first error that explains itself passes; a note must add something concrete."""

from __future__ import annotations

from difflib import get_close_matches

from ..case import Case, Finding
from ..history.messages import Call, Tool, clip, parse_json

_RECENT = 8  # steps within which a failure counts as "again"


def review(case: Case) -> Finding | None:
    if not case.step.observation.failed:
        return None
    return Finding("error", _misuse(case) or _again(case))


def _misuse(case: Case) -> str:
    call, tools = case.step.call, case.trace.tools
    if not call or not tools or any(case.decision(step).notes for step in case.tries):
        return ""
    if call.name in tools:
        return _bad_arguments(call, tools[call.name])
    if nearest := get_close_matches(call.name, tools, n=1, cutoff=0.5):
        return f"No tool is named {clip(call.name, 60)}. The nearest name is {nearest[0]}."
    known = clip(", ".join(tools), 200)
    return f"No tool is named {clip(call.name, 60)}. The tools are: {known}."


def _bad_arguments(call: Call, tool: Tool) -> str:
    if "properties" not in tool.parameters:
        return ""
    arguments = parse_json(call.arguments or "{}")
    if arguments is None:
        return f"The arguments sent to {tool.name} were not valid JSON."
    # Imported late: it is slow to load, and most runs never need it.
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # An empty registry, so that a `$ref` to a URL is never fetched.
    validator = Draft202012Validator(tool.parameters, registry=Registry())
    if (error := best_match(validator.iter_errors(arguments))) is None:
        return ""
    place = "".join(f" at {part}" for part in list(error.absolute_path)[:1])
    return f"The arguments do not fit the schema of {tool.name}{place}: {clip(error.message, 160)}."


def _again(case: Case) -> str:
    """Speak once, when the same call has failed the same way with nothing gained in between."""
    step, recent = case.step, case.episode[-_RECENT:]
    same = [i for i, earlier in enumerate(recent) if earlier.outcome == step.outcome]
    if len(same) < 2 or case.rut_is_noted or any(case.decision(recent[i]).notes for i in same[:-1]):
        return ""
    previous = recent[same[-2]]
    if case.decision(previous).lossy or (step.call and previous.turn == step.turn):
        return ""
    if len(same) == 2 and not all(s.observation.failed for s in recent[same[0] :]):
        return ""  # an edit, then the same test again, is ordinary work
    return (
        f"{step.label} has now failed {len(same)} times with this same error. "
        "Different arguments or another approach may help."
    )
