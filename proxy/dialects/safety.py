"""The requests in which a hidden round is known to be safe.

A hidden round joins two replies into one, and adds a turn that the client does not know of. That
breaks a reply that must be one JSON document, a token that is bound to one request, and whatever
providers invent next. So these lists name what is safe, and any other field rules a round out.
"""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Raw

from . import rawjson

# For each safe field, a test of its value. None allows any value, and saves decoding it.
Rules = Mapping[str, Callable[[Any], bool] | None]

_UNSET: tuple[object, ...] = (None, False, "", [], {})  # clients send these for what is off


def allows(rules: Rules, request: Mapping[str, Any]) -> bool:
    for name, given in request.items():
        name = _plain(name)
        if name in rules and not rules[name]:
            continue
        value, test = rawjson.decode(given) if isinstance(given, Raw) else given, rules.get(name)
        if value not in _UNSET and not (test and test(value)):
            return False
    return True


def _plain(name: str) -> str:
    """Google reads camelCase and snake_case alike."""
    return name.replace("_", "").lower()


def _rules(any_value: str = "", **tested: Callable[[Any], bool]) -> Rules:
    return {_plain(name): tested.get(name) for name in (*any_value.split(), *tested)}


def _one_of(*values: object) -> Callable[[Any], bool]:
    return values.__contains__


def _holding(any_value: str = "", **tested: Callable[[Any], bool]) -> Callable[[Any], bool]:
    rules = _rules(any_value, **tested)
    return lambda value: isinstance(value, dict) and allows(rules, value)


_SAMPLING = """
    temperature top_p top_k min_p typical_p seed random_seed stop stop_sequences logit_bias
    frequency_penalty presence_penalty repetition_penalty repeat_penalty
    max_tokens max_completion_tokens max_output_tokens verbosity
"""
_THINKING = """
    thinking reasoning reasoning_effort reasoning_format reasoning_split include_reasoning
    enable_thinking preserve_thinking thinking_budget chat_template_kwargs
"""
_ACCOUNTING = """
    user metadata client_metadata safety_identifier session_id store usage service_tier provider
    cache_control cache_prompt cache_salt prompt_cache_key prompt_cache_options
    prompt_cache_retention
"""
_COMMON = f"""
    model tools parallel_tool_calls stream stream_options context_management safety_settings
    {_SAMPLING} {_THINKING} {_ACCOUNTING}
"""
_PLAIN_TEXT = _one_of({"type": "text"})

CHAT = _rules(
    f"{_COMMON} messages transforms tool_stream",
    tool_choice=_one_of("auto"),
    n=_one_of(1),
    response_format=_PLAIN_TEXT,
    modalities=_one_of(["text"]),
)
OLLAMA = _rules("model messages tools stream think options keep_alive truncate shift")
RESPONSES = _rules(
    f"{_COMMON} input instructions include truncation previous_response_id conversation",
    tool_choice=_one_of("auto"),
    text=_holding("verbosity", format=_PLAIN_TEXT),
)
ANTHROPIC = _rules(
    f"""{_COMMON} messages system thread container mcp_servers speed inference_geo diagnostics
    anthropic_version anthropic_beta""",
    tool_choice=_holding("disable_parallel_tool_use", type=_one_of("auto")),
    output_config=_holding("effort task_budget"),
)
CONVERSE = _rules(
    """messages system inference_config request_metadata performance_config service_tier
    additional_model_response_field_paths""",
    tool_config=_holding("tools", tool_choice=_one_of({"auto": {}})),
    additional_model_request_fields=lambda fields: allows(ANTHROPIC, rawjson.mapping(fields)),
)
GEMINI = _rules(
    "model contents system_instruction tools safety_settings labels service_tier store",
    tool_config=_holding(
        "retrieval_config include_server_side_tool_invocations",
        function_calling_config=_holding(
            mode=lambda mode: str(mode).upper() in ("AUTO", "VALIDATED", "MODE_UNSPECIFIED")
        ),
    ),
    generation_config=_holding(
        f"{_SAMPLING} thinking_config media_resolution",
        candidate_count=_one_of(1),
        response_mime_type=_one_of("text/plain"),
        response_modalities=_one_of(["TEXT"]),
    ),
)
