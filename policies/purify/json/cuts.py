"""Leave out what a reader of JSON does without: indexes of endpoints, and page machinery."""

from __future__ import annotations

import re

from ..base import Context
from . import tree as json_tree
from .tree import Record, Tree

_API_LINKS = "links to avatars and to sub-paths of an object's url"
_PAGE_METADATA = "technical and duplicate page metadata"

_HINTS = ('_url"', 'Url"', "@type", '"og:', '"viewport"')
_LINK_KEY = re.compile(r"(?:_url|Url)\Z")
_FEWEST_LINKS = 4  # fewer are no index of endpoints, and may be what was asked for
_OPEN_GRAPH = frozenset(("og:title", "og:type", "og:url"))
_TELLING_TAG = re.compile(
    r"(?i:title|descr|author|creator|publish|date|time|keyword|citation|price|rating|label|data\d"
    r"|status|error|source|^url|^dc|^article|^og:(?!image|video|type|locale|url))"
)
_PRESENTATION = re.compile(
    r"@context|@id|image|logo|thumbnail(?:Url)?|primaryImageOfPage|potentialAction|speakable"
    r"|mainEntityOfPage|breadcrumb|sameAs|inLanguage"
)
_SENTENCE = 6  # words; under any tag, they are meant for a reader
_SHORTEST_ECHO = 20


class Cuts:
    def __init__(self, source: str, context: Context) -> None:
        self.made: dict[str, None] = {}  # what was left out, in words
        self._asked = context.call.arguments if context.call else ""  # a field named here stays
        self._is_schema_org = "schema.org" in source  # other linked data lives by its @id
        self._said: set[str] = set()

    def of(self, tree: Tree) -> Tree:
        if type(tree) is list:
            return [self.of(item) for item in tree]
        if type(tree) is dict:
            what, keys = self._unwanted(tree)
            if unwanted := {key for key in keys if key not in self._asked}:
                self.made[what] = None
            return {key: self.of(value) for key, value in tree.items() if key not in unwanted}
        if type(tree) is str and (embedded := _linked_data(tree)):
            self.made[_PAGE_METADATA] = None
            return self.of(embedded)
        return tree

    def _unwanted(self, record: Record) -> tuple[str, list[str]]:
        if "@type" in record and self._is_schema_org:
            return _PAGE_METADATA, [key for key in record if _PRESENTATION.fullmatch(key)]
        if _is_meta_tags(record):
            return _PAGE_METADATA, [key for key in record if not self._tells(key, record[key])]
        return _API_LINKS, _endpoints(record)

    def _tells(self, tag: str, value: Tree) -> bool:
        if type(value) is not str:
            return True
        if not _TELLING_TAG.search(tag) and value.count(" ") < _SENTENCE:
            return False
        said = value in self._said and len(value) >= _SHORTEST_ECHO
        self._said.add(value)
        return not said


def may_apply(text: str) -> bool:
    return any(hint in text for hint in _HINTS)


def _is_meta_tags(record: Record) -> bool:
    viewport = record.get("viewport")
    return not _OPEN_GRAPH.isdisjoint(record) or (type(viewport) is str and "width=" in viewport)


def _endpoints(record: Record) -> list[str]:
    links = {k: v for k, v in record.items() if type(v) is str and _LINK_KEY.search(k)}
    below = [key for key, link in links.items() if link.startswith(f"{record.get('url')}/")]
    avatars = [key for key in links if key.startswith("avatar")]
    return avatars + (below if len(below) >= _FEWEST_LINKS else [])


def _linked_data(text: str) -> Tree:
    """A page's JSON-LD, which scrapers pass on as the string that they found."""
    if "schema.org" not in text or (text := text.strip())[0] not in "[{":
        return None
    parsed = json_tree.read(text)
    return parsed[0] if parsed and parsed[1] == len(text) else None
