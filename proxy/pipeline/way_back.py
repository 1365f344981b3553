"""After a refusal that Leadrope may have caused, choose a plainer request to send.

No rule here knows any provider. Each attempt leaves out more of what Leadrope did, down to the
client's own request. The form that is answered is kept for the rest of the conversation, once
it is clear that the refusal was no accident.
"""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from ..ledger import misses
from ..store.records import Form
from ..support.cache import Cache
from ..values import Heard, Reply, Request
from .rounds import MOST_ROUNDS

REMEDIES = ("repeated", "compacted", "without_thinking", "unamended", "toolless", "own")
PAUSE = 0.5  # seconds before a request is repeated

_BUSY = (408, 429, 503, 504, 524, 529)
_ABOUT_THE_KEY = (401, 402, 407)
_ABOUT_THE_CALLER = (*_ABOUT_THE_KEY, 403)
_ABOUT_THE_BODY = (400, 413, 422)
_MAY_BE_TOO_LONG = (400, 422, 500)
_MOST_COMPACTIONS = 3
_PROBED = frozenset(4**n for n in range(16))
_ABOUT_THINKING = re.compile(r"thinking|signature|reasoning", re.I)
_ABOUT_OUTPUT = re.compile(r"max_?\w{0,12}tokens|(output|completion) tokens", re.I)
_ABOUT_INPUT = re.compile(r"context|input|prompt", re.I)
_TOO_LONG = re.compile(
    r"context.{0,20}(length|window|size|limit)|too.(long|large|many.{0,12}tokens)"
    r"|(?<!\d)\d[\d,]{3,}\D{0,20}tokens|tokens?\D{0,40}\d[\d,]{3}",
    re.I,
)


def may_be_our_fault(status: int, headers: Mapping[str, str]) -> bool:
    """A provider that is only busy gets no more requests than the client sends."""
    return status >= 400 and status not in _BUSY and "Retry-After" not in headers


class Outages:
    """Counts the errors that a caller has had in a row, whatever was sent."""

    def __init__(self) -> None:
        self._errors: Cache[tuple[str, str], int] = Cache(1 << 20)
        self._turned_away: Cache[tuple[str, str], int] = Cache(1 << 20)  # with which status

    def is_worth_probing(self, request: Request) -> bool:
        """For the 1st, 4th, 16th and so on, so that a provider that is down gets little more."""
        self._errors.put(_lane(request), count := (self._errors.get(_lane(request)) or 0) + 1)
        return count in _PROBED

    def turned_away(self, request: Request, status: int) -> None:
        """The client's own request was refused too, as for a revoked key or a spent quota."""
        if status in _ABOUT_THE_CALLER:
            self._turned_away.put(_lane(request), status)

    def explains(self, request: Request, status: int) -> bool:
        """Whether the refusal is the one that the caller keeps getting, and no probe is due."""
        is_familiar = self._turned_away.get(_lane(request)) == status
        return is_familiar and not self.is_worth_probing(request)

    def ended(self, request: Request) -> None:
        self._errors.drop(_lane(request))
        self._turned_away.drop(_lane(request))


class WayBack:
    """The attempts of one request."""

    def __init__(self, outages: Outages) -> None:
        self._outages = outages
        self._compactions = 0
        self._has_repeated = False

    def should_repeat(self, request: Request, heard: Heard) -> bool:
        """A server error often passes by itself, and is then no reason to change the history."""
        if heard.status < 500 or self._has_repeated:
            return False
        self._has_repeated = self._outages.is_worth_probing(request)
        return self._has_repeated

    def plainer(self, request: Request, heard: Heard) -> Request | None:
        """The next request to plan. It may turn out to give a body that was already sent."""
        form, words = request.record.form, heard.refusal or ""
        request = replace(request, overflows=False)
        may_compact = form < Form.OWN and self._compactions < _MOST_COMPACTIONS
        if _is_too_long(heard) and may_compact and request.trace.steps:
            self._compactions += 1
            return replace(request, overflows=True)
        if _ABOUT_THINKING.search(words) and _may_have_voided_thinking(request):
            return _in_form(request, form, drops_thinking=True)
        if form == Form.OWN or (heard.status >= 500 and not self._has_repeated):
            return None
        if heard.status >= 500 or heard.status in _ABOUT_THE_KEY or self._compactions:
            form = Form.OWN
        elif form == Form.FULL:
            form = Form.UNAMENDED
        else:
            form = Form.TOOLLESS if request.hidden else Form.OWN
        return (_in_form if heard.status in _ABOUT_THE_BODY else _for_once)(request, form)


def instead_of_a_round(reply: Reply) -> Request | None:
    """The request to ask anew, where the model has called our tools and no round may follow."""
    request, prompt = reply.plan.request, reply.plan.request.prompt
    if len(reply.rounds) > MOST_ROUNDS + 1:  # it was told to stop, so it does need the whole text
        return _in_form(request, Form.OWN)
    return None if prompt.allows_hidden_round else _in_form(request, Form.TOOLLESS)


def remedy(request: Request) -> str:
    """The name in `REMEDIES` for what makes this attempt plainer."""
    if request.record.drops_thinking:
        return "without_thinking"
    return "compacted" if request.overflows else request.record.form.name.lower()


def _is_too_long(heard: Heard) -> bool:
    """A quota, a key's expiry and the limit on output are worded with tokens and numbers too."""
    words = (heard.refusal or "") if heard.status in _MAY_BE_TOO_LONG else ""
    is_about_output = _ABOUT_OUTPUT.search(words) and not _ABOUT_INPUT.search(words)
    return heard.status == 413 or bool(_TOO_LONG.search(words) and not is_about_output)


def _for_once(request: Request, form: Form) -> Request:
    """A trouble that ends just now looks like our fault, so only a second one in a row counts."""
    previous, plainer = request.conversation.previous, _in_form(request, form)
    if previous and previous.next_form is not None:
        return plainer
    usual = request.record.form if request.record.next_form is None else request.record.next_form
    record = replace(plainer.record, next_form=usual)
    return replace(plainer, conversation=replace(plainer.conversation, record=record))


def _in_form(request: Request, form: Form, *, drops_thinking: bool = False) -> Request:
    record = replace(request.record, form=form, drops_thinking=drops_thinking)
    return replace(request, conversation=replace(request.conversation, record=record))


def _may_have_voided_thinking(request: Request) -> bool:
    """Thinking is bound to the history that we sent, which may be lost or may just have changed.

    Where the client has changed that history itself, the refusal is the client's to see.
    """
    has_thinking = any(turn.signature or turn.reasoning for turn in request.trace.turns)
    sent = request.conversation.sent
    is_clients = sent is not None and misses.prefix_changed(request.prompt, sent)
    return has_thinking and not (request.record.drops_thinking or is_clients)


def _lane(request: Request) -> tuple[str, str]:
    return request.caller.scope, request.upstream.address
