"""A tool's schema is the client's to choose, so no schema may make the check slow or untrue."""

import pytest
from jsonschema import Draft202012Validator

from leadrope.policies.history.messages import Tool
from leadrope.policies.rules.schemas import violation
from tests.support.traces import notes

SLOW = r"^([a-zA-Z0-9]+\s?)*$"
TITLE = "Quarterly revenue report for the whole of the Northeast."
DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}


def of_q(schema, **more):
    return {"type": "object", "properties": {"q": schema}, **more}


# Nothing is timed: checked in full, each of these takes hours or never ends.
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (of_q({"pattern": SLOW}), TITLE),
        (of_q({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}), TITLE),
        (
            of_q(
                {"properties": {}, "patternProperties": {SLOW: {}}, "additionalProperties": False}
            ),
            {TITLE: 1},
        ),
        (of_q({"propertyNames": {"pattern": SLOW}}), {TITLE: 1}),
        (of_q({"$ref": "#/$defs/a"}, **{"$defs": {"a": {"$ref": "#/$defs/a"}}}), 1),
        (of_q({"$ref": "#/$defs/d0"}, **{"$defs": DOUBLING | {"d60": {"type": "null"}}}), 1),
        (of_q({"uniqueItems": True}), [{"n": n} for n in range(100_000)]),
        (of_q({"items": {"enum": list(range(100_000))}}), [99_999] * 100_000),
    ],
    ids=["pattern", "draft", "keys", "names", "cycle", "doubling", "unique", "enum"],
)
def test_costly_demands_are_passed_over(schema, value):
    assert violation(schema, {"q": value}) is None


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": ["string", "null"], "maxLength": 3}, "abc", "abcd"),
        ({"enum": ["asc", "desc"]}, "asc", "up"),
        ({"items": {"$ref": "#/$defs/row"}}, [{"id": 1}], [{"id": 1}, {}]),
        (
            {"oneOf": [{"type": "string", "pattern": "a"}, {"type": "string", "pattern": "b"}]},
            "a",
            1,
        ),
        ({"properties": {"a": {}}, "additionalProperties": False}, {"a": 1}, {"b": 1}),
    ],
)
def test_cheap_demands_agree_with_the_full_check(schema, good, bad):
    schema = of_q(schema, **{"$defs": {"row": {"required": ["id"]}}})
    for value in (good, bad):
        fits = Draft202012Validator(schema).is_valid({"q": value})
        assert (violation(schema, {"q": value}) is None) == fits == (value is good)


@pytest.mark.parametrize("schema", [{"type": "STRING"}, {"required": True}, {"minimum": "1"}, 7])
def test_a_schema_in_another_dialect_asks_nothing(schema):
    assert violation(of_q(schema), {"q": 0}) is None


def test_among_very_many_tools_none_is_called_the_nearest():
    tools = {name: Tool(name) for name in (f"{'ab' * 30}{n}" for n in range(10_000))}
    [note] = notes(("ba" * 5_000, {}, "Error: no such tool"), tools=tools).values()
    assert "The tools are: " in note
