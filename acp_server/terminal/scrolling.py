"""Scrolls through a list of items that are each some lines high, measuring only those passed."""

from collections.abc import Callable

WHEEL = 3  # Lines.

Place = tuple[int, int]  # An item, and a line within it.


def moved(place: Place, by: int, items: int, height: Callable[[int], int]) -> Place:
    """The place `by` lines further down. Past the last line, the item is `items`."""
    index, line = place[0], place[1] + by
    while line < 0 and index > 0:
        index -= 1
        line += height(index)
    while index < items and line >= height(index):
        line -= height(index)
        index += 1
    return index, max(line, 0)
