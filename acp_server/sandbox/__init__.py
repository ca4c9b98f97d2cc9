"""The OS sandbox: it limits what a process can do, whatever the permission rules have allowed.

Invariant: `Sandbox.launch` confines a command or raises. It never falls back to running it freely.
"""

from acp_server.sandbox.sandbox import Sandbox
from acp_server.sandbox.support import Support, sandbox_support

__all__ = ["Sandbox", "Support", "sandbox_support"]
