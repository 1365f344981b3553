"""Find what the objects of one JSON document have in common."""

from collections import Counter
from operator import itemgetter

from .tree import CONTAINERS, Record, Tree

Columns = dict[str, list[Tree]]

_FEWEST_KEYS = 4  # a smaller object is easier to read in place than by name
_SHORTEST_NAMED = 120
_LEAST_SAVED = 40


def columns_of(records: list[Record]) -> Columns:
    """The values of records that all have the same keys."""
    return {key: list(map(itemgetter(key), records)) for key in records[0]}


def usual(records: list[Tree]) -> list[Record]:
    """Those with the commonest set of keys; none if any value is not a record."""
    if set(map(type, records)) != {dict} or not all(records):
        return []
    if sum(map(len, records)) == len(set().union(*records)) * len(records):
        return records  # all have every key
    keys = Counter(map(frozenset, records)).most_common(1)[0][0]
    return [record for record in records if record.keys() == keys]


def common_fields(records: list[Record]) -> Record:
    """The fields that are equal everywhere, if stating them once is shorter."""
    fields = records[0].items()
    common = {k: v for k, v in fields if all(k in other and other[k] == v for other in records)}
    saved = sum(len(str(value)) + 1 for value in common.values()) * (len(records) - 1)
    return common if saved > _LEAST_SAVED and all(len(r) > len(common) for r in records) else {}


def repeated(tree: Tree) -> dict[int, str]:
    """The spelling of each sub-object that occurs more than once, by the id of every copy."""
    spellings: dict[int, str] = {}
    counts: Counter[str] = Counter()
    pending = [tree]
    for node in pending:
        if type(node) is list:  # its items are rows, and do not count as repeats
            pending += node
        elif type(node) is dict:
            for value in node.values():
                if type(value) not in CONTAINERS:
                    continue
                if type(value) is dict and len(value) >= _FEWEST_KEYS:
                    spellings[id(value)] = repr(value)
                    counts[spellings[id(value)]] += 1
                if counts[spellings.get(id(value), "")] <= 1:
                    pending.append(value)
    return {key: s for key, s in spellings.items() if counts[s] > 1 and len(s) >= _SHORTEST_NAMED}
