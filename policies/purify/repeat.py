"""Say in one sentence that a result is identical to one which the model can still see."""

from ..history import frameworks
from .base import Context, Purified, marker

_LONGEST_CALL = 300  # characters; a longer call is too hard to find again by its arguments


def purify(text: str, context: Context) -> Purified | None:
    if context.failed or not context.call:
        return None
    # The sentence names the previous result of a call, so an older one that differed hides it.
    changed: set[str] = set()
    for key, call, result, shown in reversed(context.earlier):
        if len(result) < len(text) or frameworks.unwrap(result)[1] != text:
            changed.add(call.intent)
        elif shown and call.intent not in changed:
            is_same = call.intent == context.call.intent
            name = "the same call" if is_same else f"the call {call.name}({call.arguments})"
            if len(name) <= _LONGEST_CALL:
                said = f"this result is identical to the previous result of {name}, shown above"
                note = context.cut(said) if context.recallable else marker(said)
                return Purified(note + "\n" * text.endswith("\n"), "repeat", needs=(key,))
    return None
