"""Fetching pages and searching the web."""

from acp_server.core.effects import Fetch
from acp_server.features.web.fetch import WebFetch
from acp_server.features.web.search import WebSearch
from acp_server.policy.decisions import Allow
from acp_server.session.session import Session


def install(session: Session) -> None:
    def named(url: str) -> bool:
        decision = session.policy().decide(WebFetch.name, Fetch(url))
        return isinstance(decision, Allow) and decision.named

    session.parts.add_tools(
        WebFetch(lambda: session.settings.web, named), WebSearch(lambda: session.settings.web)
    )
