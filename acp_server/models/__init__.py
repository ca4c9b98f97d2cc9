"""Talks to model servers, with one adapter for each API behind one interface.

Invariant: a provider's quirks stop here. The rest of the program sees `Request`, deltas,
`AssistantMessage` and `ModelError`.
"""

import sys

# httpx imports its command line, and with it click and rich, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
