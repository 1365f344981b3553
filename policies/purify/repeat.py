"""Say in one sentence that a result is identical to one which the model can still see."""

from ..history import frameworks
from ..history.additions import split_record
from ..history.calls import reads_json_file
from .base import Context, Purified, marker
from .json.tree import quoted

_START = 100  # characters, by which most earlier results are ruled out at once
_LONGEST_CALL = 300  # characters; a longer call is too hard to find again by its arguments


def purify(text: str, context: Context) -> Purified | None:
    if context.failed or not context.call:
        return None
    # The other fields of a client's record, such as its ids and clocks, stay in view.
    before, output, after = ("", text, "") if reads_json_file(context.call) else split_record(text)
    # The sentence names the previous result of a call, so an older one that differed hides it.
    changed: set[str] = set()
    for key, call, result, shown in context.earlier():
        may_hold_it = output[:_START] in result[: max(0, len(result) - len(output) + _START)]
        payload = frameworks.unwrap(result)[1] if may_hold_it else ""
        if (split_record(payload)[1] if before else payload) != output:
            changed.add(call.intent)
        elif shown and call.intent not in changed:
            is_same = call.intent == context.call.intent
            name = "the same call" if is_same else f"the call {call.name}({call.arguments})"
            if len(name) <= _LONGEST_CALL:
                said = f"this output is identical to the previous output of {name}, shown above"
                note = context.cut(said) if context.recallable else marker(said)
                note = quoted(note)[1:-1] if before else note + "\n" * text.endswith("\n")
                return Purified(before + note + after, "repeat", needs=(key,))
    return None
