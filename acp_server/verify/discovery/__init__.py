"""Finds out from a project's files how its owner runs it: its test suites and its environment.

Invariant: these functions block, and run no command. What they find is only a proposal, which the
user's rules and the sandbox still apply to.
"""

from acp_server.verify.discovery.commands import configured_suite
from acp_server.verify.discovery.environment import ProjectEnvironment, project_environment
from acp_server.verify.discovery.files import NOT_SEARCHED, text_at
from acp_server.verify.discovery.search import FoundSuites, discover

__all__ = [
    "NOT_SEARCHED",
    "FoundSuites",
    "ProjectEnvironment",
    "configured_suite",
    "discover",
    "project_environment",
    "text_at",
]
