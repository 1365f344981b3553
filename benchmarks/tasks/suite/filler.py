"""Bulk for tool results: the same on every run, so that every arm is given the same text."""

from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")

WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "juniper")


def fill(length: int, make: Callable[[int, Random], T]) -> list[T]:
    """Enough items, each made from its position, to be about `length` characters long."""
    items: list[T] = []
    random = Random(0)
    while length > 0:
        items.append(make(len(items), random))
        length -= len(str(items[-1])) + 1
    return items


def scatter(needles: Sequence[T], haystack: Sequence[T]) -> list[T]:
    """Space the needles evenly, in order, away from the two ends that any truncation keeps."""
    mixed = list(haystack)
    for index, needle in reversed(list(enumerate(needles, 1))):
        mixed.insert(len(haystack) * index // (len(needles) + 1), needle)
    return mixed
