"""Works out from a shell command's text what it would run, read and write.

Invariant: whatever is not understood is reported as unknown, and never assumed to be harmless.
"""

from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.read_only import is_read_only

__all__ = ["analyse", "is_read_only"]
