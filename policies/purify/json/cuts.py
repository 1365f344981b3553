"""Leave out what a reader of JSON does without: indexes of endpoints, and page machinery.

A key goes from every object of a document or from none, so no record seems to lack what its
neighbours have.
"""

import re
from collections import Counter
from collections.abc import Iterator

from .tree import Record, Tree, whole

_LINKS = "links to avatars and to paths below their object's url"
_METADATA = "fields of page metadata"

HINTS = ('_url"', "schema.org", '"og:', '"viewport"')
_FEWEST_LINKS = 3  # fewer are no index of endpoints, and may be what was asked for
# The names that schema.org and the meta tags give to a page's pictures and wiring.
_WIRING = re.compile(
    r"@context|@id|logo|thumbnail(?:Url)?|primaryImageOfPage|potentialAction|speakable|sameAs"
    r"|mainEntityOfPage|breadcrumb|inLanguage|viewport|robots|referrer|theme-color|og:(?:type|locale)"
    r"|(?:og:|twitter:)?image(?::(?!alt).*)?|twitter:(?:card|site|app.*)|(?:fb:|al:|msapplication-).*"
)
_UNBROKEN = re.compile(r"[!-~]{32,}")  # an address or a token
_SHORTEST_COPY = 20


def with_cuts(tree: Tree, source: str, asked: str) -> tuple[Tree, str]:
    """What is kept, and a count of the rest. A key that the call names stays."""
    is_schema_org = "schema.org" in source  # other linked data lives by its @id
    records: list[Record] = []
    tree = _copied(tree, records)
    spare = [dict(_spare(record, is_schema_org)) for record in records]
    pairs = list(zip(records, spare, strict=True))
    needed = {key for record, keys in pairs for key in record if key not in keys}
    cut: Counter[str] = Counter()
    for record, keys in pairs:
        for key in (key for key in keys if key not in needed and key not in asked):
            del record[key]
            cut[keys[key]] += 1
    return tree, " and ".join(f"{count} {what}" for what, count in cut.items())


def _copied(tree: Tree, records: list[Record]) -> Tree:
    if type(tree) is list:
        return [_copied(item, records) for item in tree]
    if type(tree) is dict:
        records.append({key: _copied(value, records) for key, value in tree.items()})
        return records[-1]
    # Scrapers pass on a page's JSON-LD as the string that they found.
    embedded = type(tree) is str and "schema.org" in tree and whole(tree)
    return _copied(embedded, records) if type(embedded) in (dict, list) else tree


def _spare(record: Record, is_schema_org: bool) -> Iterator[tuple[str, str]]:
    texts = {key: value for key, value in record.items() if type(value) is str}
    is_meta_tags = "og:title" in texts or "width=" in texts.get("viewport", "")
    if is_meta_tags or (is_schema_org and "@type" in record):
        yield from ((key, _METADATA) for key in record if _WIRING.fullmatch(key))
    said: set[str] = set()
    for key, text in texts.items() if is_meta_tags else ():
        if _UNBROKEN.fullmatch(text) or (text in said and len(text) >= _SHORTEST_COPY):
            yield key, _METADATA
        elif not _WIRING.fullmatch(key):
            said.add(text)
    home = f"{texts.get('url')}/"
    below = [key for key, text in texts.items() if key.endswith("_url") and text.startswith(home)]
    yield from ((key, _LINKS) for key in below if len(below) >= _FEWEST_LINKS)
    yield from ((key, _LINKS) for key in texts.keys() & {"avatar_url"})
