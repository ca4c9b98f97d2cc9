"""Keeping start-up short. It imports nothing of ours, since it runs first."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Modules never become garbage, so the collector rests meanwhile and passes them over after."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
