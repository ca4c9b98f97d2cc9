"""Keeping start-up short. It imports nothing of ours, since it runs first."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pause garbage collection during imports, and exclude what they created from later runs.

    Modules never become garbage, so scanning them only costs time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
