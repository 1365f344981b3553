"""Check arguments against a tool's schema, in bounded time.

The client chooses the schema, and `pattern`, `uniqueItems` or nested `anyOf` can each take hours.
So the validator is given a small schema that asks less: what breaks it breaks the real one too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema import ValidationError

_EFFORT = 500  # subschemas and listed values
_DEEPEST = 20
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)

Schema = dict[str, Any]


def violation(schema: Schema, arguments: object) -> ValidationError | None:
    # Imported late: it is slow to load, and most runs never need it.
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    validator = Draft202012Validator(_Narrowing(schema).of(schema, arguments, 0))
    error: ValidationError | None = best_match(validator.iter_errors(arguments))
    return error


class _Narrowing:
    """Copies the cheap demands that bear on one value, until its effort is spent."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._effort = _EFFORT

    def of(self, schema: object, value: object, depth: int) -> Schema:
        if not isinstance(schema, dict) or depth > _DEEPEST or not self._affords(1):
            return {}
        if value is None and schema.get("nullable"):
            return {}
        kept = self._plain(schema) | self._nested(schema, value, depth + 1)
        branches = {"allOf": [self._target(schema["$ref"])] if "$ref" in schema else None}
        for keyword, weaker in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
            branches[weaker] = self._listed(schema.get(keyword)) or branches.get(weaker)
        for keyword, options in branches.items():
            if options:
                kept[keyword] = [self.of(option, value, depth + 1) for option in options]
        return kept

    def _plain(self, schema: Schema) -> Schema:
        kept = {key: schema[key] for key in _LIMITS if type(schema.get(key)) in (int, float)}
        types = self._listed(schema.get("type")) or [schema.get("type")]
        if all(name in _TYPES for name in types):
            kept["type"] = types
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        for keyword, given in (("enum", choices), ("required", schema.get("required"))):
            if (values := self._listed(given)) and all(map(_is_small, values)):
                kept[keyword] = values
        return kept

    def _nested(self, schema: Schema, value: object, depth: int) -> Schema:
        if isinstance(value, list) and "prefixItems" not in schema:
            items = value[: self._effort]
            return {"prefixItems": [self.of(schema.get("items"), item, depth) for item in items]}
        named = schema.get("properties")
        if isinstance(value, dict) and isinstance(named, dict) and self._affords(len(value)):
            given = {key: self.of(named[key], value[key], depth) for key in value if key in named}
            closed = schema.get("additionalProperties") is False
            closed &= "patternProperties" not in schema
            return {"properties": given, "additionalProperties": not closed}
        return {}

    def _target(self, reference: object) -> object:
        """Only a definition in the same schema is followed; nothing is ever fetched."""
        match str(reference)[:200].split("/"):
            case ["#", group, name] if isinstance(self._root.get(group), dict):
                return self._root[group].get(name)
        return None

    def _listed(self, values: object) -> list[Any]:
        return values if isinstance(values, list) and self._affords(len(values)) else []

    def _affords(self, effort: int) -> bool:
        if effort > self._effort:
            return False
        self._effort -= effort
        return True


def _is_small(value: object) -> bool:
    return len(value) <= 200 if isinstance(value, str) else not isinstance(value, dict | list)
