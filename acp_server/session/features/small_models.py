"""What lets any model act: a request that fits its window, and calls in any form."""

from acp_server.features.small_models.extras import NoIgnoredArguments
from acp_server.features.small_models.guard import CallRecovery
from acp_server.features.small_models.profiles import fit_profile
from acp_server.session.session import Session
from acp_server.tools.find_tools import FindTools


def install(session: Session) -> None:
    finder = FindTools()
    session.parts.add_tools(finder)
    session.parts.call_hooks += [finder, NoIgnoredArguments()]
    session.parts.guards.append(CallRecovery())
    session.parts.shapers.append(fit_profile)
