"""Big JSON. The answer takes a look-up, a maximum, a sum or a join."""

import json
from collections.abc import Callable, Mapping, Sequence
from random import Random

from ..task import Task, Tool
from .filler import WORDS, fill, scatter

Record = dict[str, object]


def lookup(length: int) -> Task:
    needles = [_order(7301, "Norvik", 40, "Swiftline"), _order(7310, "Ostrand", 55, "Parcelo")]
    return Task(
        "List the collection named orders. Which carrier has the order of the customer Ostrand?",
        [_api({"orders": _listing(needles, length, _any_order)})],
        answer="Parcelo",
        decoys=["Swiftline", "Postal"],
    )


def largest(length: int) -> Task:
    needles = [_order(7402, "Brandt", 986), _order(7420, "Calder", 968)]
    return Task(
        "List the collection named orders. Which customer placed the order with the largest total?",
        [_api({"orders": _listing(needles, length, _any_order)})],
        answer="Brandt",
        decoys=["Calder"],
    )


def total(length: int) -> Task:
    """Every one of three scattered records is needed."""
    needles = [_order(7500 + i, "Ilford", amount) for i, amount in enumerate((410, 275, 630))]
    return Task(
        "List the collection named orders. What is the sum of the totals of the customer Ilford?",
        [_api({"orders": _listing(needles, length, _any_order)})],
        answer="1315",
        decoys=["685", "905", "1040"],
    )


def join(length: int) -> Task:
    orders = [_order(7608, "Yarrow", 75), _order(7680, "Wexley", 20)]
    customers = [_customer("Wexley", "Tromso"), _customer("Yarrow", "Ghent")]
    collections = {
        "orders": _listing(orders, length, _any_order),
        "customers": _listing(customers, length, _any_customer),
    }
    return Task(
        "Use the collections orders and customers. In which city is the customer of order 7608?",
        [_api(collections)],
        answer="Ghent",
        decoys=["Tromso", "Leeds"],
    )


def _api(collections: Mapping[str, str]) -> Tool:
    def list_records(collection: str) -> str:
        """List the records of a collection, as JSON."""
        return collections.get(collection.lower(), '{"error": "no such collection"}')

    return list_records


def _listing(needles: Sequence[Record], length: int, make: Callable[[int, Random], Record]) -> str:
    # Indentation makes up the rest of the length.
    records = scatter(needles, fill(length // 2, make))
    return json.dumps({"count": len(records), "items": records}, indent=2)


def _order(number: int, customer: str, total: int, carrier: str = "Postal") -> Record:
    shipping = {"carrier": carrier, "insured": False, "note": None}
    return {"id": number, "customer": customer, "total": total, "shipping": shipping}


def _customer(name: str, city: str) -> Record:
    return {"name": name, "address": {"city": city, "verified": True}, "tags": []}


def _any_order(index: int, random: Random) -> Record:
    return _order(index + 1, random.choice(WORDS).title(), random.randrange(10, 400))


def _any_customer(index: int, random: Random) -> Record:
    return _customer(f"{random.choice(WORDS).title()} {index}", "Leeds")


TASKS = (lookup, largest, total, join)
