"""Say what an element's attributes tell a reader: its state, its label, and how it stands out."""

import re
from collections import Counter, defaultdict
from functools import cache
from itertools import chain

from selectolax.lexbor import LexborNode

from .bounds import names
from .styles import Attributes

_FLAGS = names("checked selected disabled readonly required multiple inert")
_LABELS = names("title aria-label aria-description datetime content")
_STATE = re.compile(
    "aria-(?:checked|selected|pressed|current|disabled|invalid|busy|sort|value[nt])"
)
_OF_FIELDS = names("type name value placeholder label min max pattern action method")
FIELDS = names("form fieldset input select option optgroup textarea button progress meter data")
_RECORDS = names("li tr td th")  # peers even where they share no class
_CODED = ("data-", "color", "bgcolor", "fill")
_PAINT = re.compile(r"(?<![\w-])((?:background-)?color|background|fill|width) ?: ?([^;]++)")
_SHORT_TRAIT = re.compile(r"(?!\.\S*\d{3}).{1,40}")  # a class with a long number is an id
_SAMPLE = 2000
_MOST_VALUES = 6


def stated(tag: str, attributes: Attributes, text: str) -> list[str]:
    """The attributes that say something which the element's text does not."""
    said = [key for key in attributes if key in _FLAGS]
    of_item = ("itemprop", "href") if tag in ("meta", "link") and "itemprop" in attributes else ()
    for key in (key for key in attributes if key not in ("class", "id", "style", "src")):
        value = " ".join((attributes[key] or "").split())
        is_label = key in _LABELS and value.lower() not in text[:_SAMPLE].lower()
        is_setting = key in _OF_FIELDS and tag in FIELDS and value != text.strip()
        if value and (_STATE.match(key) or is_label or is_setting or key in of_item):
            said.append(f"{key}={value}" if value.isalnum() else f'{key}="{value}"')
    return said


def distinctions(root: LexborNode) -> dict[int, list[str]]:
    """The classes, data and colours by which each element differs from others of its kind.

    A style sheet in another file may draw these as "sold out" or "taken", in any language.
    """
    places: dict[int, int] = {}  # elements share one if the same tags lead to them
    kinds: dict[tuple[int, str], dict[int, list[str]]] = defaultdict(dict)
    traits_of = cache(_traits)  # most elements have the same attributes as many others
    for node in root.traverse():
        place = places[node.mem_id] = hash((places.get((node.parent or node).mem_id), node.tag))
        traits = traits_of(tuple(node.attributes.items()))
        is_named = traits and traits[0][0] == "." and node.tag not in _RECORDS
        kinds[place, traits[0] if is_named else ""][node.mem_id] = traits
    found: dict[int, list[str]] = {}
    for kind in (kind for kind in kinds.values() if len(kind) > 1):
        counts = Counter(chain.from_iterable(kind.values()))
        varying = {t: t.rpartition("=")[0] for t, count in counts.items() if count < len(kind)}
        # An attribute with many values names its elements, and says nothing of their state.
        values = Counter(varying.values())
        for key, traits in kind.items():
            found[key] = [t for t in traits if t in varying and values[varying[t]] <= _MOST_VALUES]
    return found


def _traits(pairs: tuple[tuple[str, str | None], ...]) -> list[str]:
    attributes = dict(pairs)
    traits = [f".{name}" for name in (attributes.get("class") or "").split()]
    traits += (f"{k}={v or ''}" for k, v in attributes.items() if k.startswith(_CODED))
    traits += map("=".join, _PAINT.findall(attributes.get("style") or ""))
    return list(dict.fromkeys(filter(_SHORT_TRAIT.fullmatch, traits)))
