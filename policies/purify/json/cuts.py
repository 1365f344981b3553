"""Leave out the links with which an API indexes its own endpoints.

A key goes from every object of a document or from none, so no record seems to lack what its
neighbours have.
"""

from .tree import Record, Tree

_FEWEST_LINKS = 3  # fewer are no index of endpoints, and may be what was asked for


def without_links(tree: Tree, asked: str) -> tuple[Tree, int]:
    """What is kept, and the number of links that went. A key that the call names stays."""
    records: list[Record] = []
    tree = _copied(tree, records)
    spare = [(record, _links(record)) for record in records]
    needed = {key for record, keys in spare for key in record if key not in keys}
    cuts = [(record, key) for record, keys in spare for key in keys - needed if key not in asked]
    for record, key in cuts:
        del record[key]
    return tree, len(cuts)


def _copied(tree: Tree, records: list[Record]) -> Tree:
    if type(tree) is dict:
        records.append({key: _copied(value, records) for key, value in tree.items()})
        return records[-1]
    return [_copied(item, records) for item in tree] if type(tree) is list else tree


def _links(record: Record) -> set[str]:
    links = {k: v for k, v in record.items() if k.endswith("_url") and type(v) is str}
    below = {key for key, link in links.items() if link.startswith(f"{record.get('url')}/")}
    return (below if len(below) >= _FEWEST_LINKS else set()) | (links.keys() & {"avatar_url"})
