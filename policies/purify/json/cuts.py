"""Leave out the links with which an API indexes its own endpoints.

A key goes from every object of a document or from none, so no record seems to lack what its
neighbours have.
"""

from collections.abc import Iterator

from .tree import Record, Tree

_FEWEST_LINKS = 3  # fewer are no index of endpoints, and may be what was asked for


def spare_links(tree: Tree, asked: str) -> list[tuple[Record, str]]:
    """The record and the key of each link that may go. A key that the call names stays."""
    spare = [(record, _links(record)) for record in _records(tree)]
    needed = {key for record, keys in spare for key in record if key not in keys}
    return [(record, key) for record, keys in spare for key in keys - needed if key not in asked]


def _records(tree: Tree) -> Iterator[Record]:
    if type(tree) is dict:
        yield tree
    for inner in tree.values() if type(tree) is dict else tree if type(tree) is list else ():
        yield from _records(inner)


def _links(record: Record) -> set[str]:
    links = {k: v for k, v in record.items() if k.endswith("_url") and type(v) is str}
    below = {key for key, link in links.items() if link.startswith(f"{record.get('url')}/")}
    return (below if len(below) >= _FEWEST_LINKS else set()) | (links.keys() & {"avatar_url"})
