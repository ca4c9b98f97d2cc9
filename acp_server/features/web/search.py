"""The web_search tool, and the services that it can ask."""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs

import httpx
from anyio.to_thread import run_sync

from acp_server.config.settings import WebSettings
from acp_server.core.effects import Fetch
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.features.web.addresses import resolve, web_url
from acp_server.features.web.download import Download, download
from acp_server.features.web.readable import parse_html
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MOST_RESULTS = 8
_ADDRESSES = {
    "duckduckgo": "https://html.duckduckgo.com/html/",
    "brave": "https://api.search.brave.com/res/v1/web/search",
}
_ADVICE = {
    "duckduckgo": "It limits automated searches. The user can pick another in `web.search`.",
    "searxng": "It must have `json` among its `search.formats`.",
    "brave": "The user should check the key and its quota.",
}


class WebResult(Data):
    """One search result."""

    title: str
    url: str
    snippet: str


class WebSearchArguments(Data):
    """Search the web (internet). Gives titles, URLs and snippets."""

    query: str


class WebSearch(Tool[WebSearchArguments]):
    """Searches the web with the service that the settings name."""

    name = "web_search"
    arguments = WebSearchArguments
    kind = "fetch"
    on_demand = True
    timeout = None

    def __init__(self, settings: Callable[[], WebSettings]) -> None:
        self._settings = settings

    def offered(self) -> bool:
        return self._settings().search != "off"

    def intent(self, args: WebSearchArguments, workspace: Workspace) -> Intent:
        if not args.query.strip():
            raise ToolError("bad_arguments", "Give a query.")
        url = _address(self._settings())
        # All that would leave the machine is in the title, for the user to judge.
        return Intent(f"Search {url.host} for: {' '.join(args.query.split())}", (Fetch(str(url)),))

    async def run(self, args: WebSearchArguments, call: Call) -> Output:
        settings = self._settings()
        page = await _ask(settings, args.query)
        hits = await run_sync(read_hits, settings.search, page) if page.status == 200 else None
        if hits is None:
            problem = f"{settings.search} gave no list of results (HTTP {page.status})"
            raise ToolError("failed", f"{problem}. {_ADVICE[settings.search]}")
        shown = (
            f"{number}. {one_line(hit.title, 150)}\n{hit.url}\n{one_line(hit.snippet, 300)}".strip()
            for number, hit in enumerate(hits[:MOST_RESULTS], 1)
        )
        return Output("\n\n".join(shown) or "No results.")


def read_hits(service: str, page: Download) -> list[WebResult] | None:
    """Parse a service's results. None for any other page, such as a test that we are human."""
    if service == "duckduckgo":
        return _from_duckduckgo(page)
    try:
        answer = json.loads(page.body)
        if service == "searxng":
            return [_hit(each, "content") for each in answer["results"]]
        return [_hit(each, "description") for each in answer.get("web", {}).get("results", ())]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _address(settings: WebSettings) -> httpx.URL:
    if settings.search == "off":
        raise ToolError("unsupported", "Searching the web is turned off in the settings.")
    address = settings.search_url or _ADDRESSES.get(settings.search)
    if not address:
        raise ToolError("unsupported", "The user must set `web.search_url` to use SearXNG.")
    url = web_url(address)
    if settings.search == "searxng" and not url.path.endswith("/search"):
        return url.copy_with(path=url.path.rstrip("/") + "/search")
    return url


async def _ask(settings: WebSettings, query: str) -> Download:
    """Send the query. The address is the user's own setting, so it may be a private one."""
    url = _address(settings)
    if settings.search == "duckduckgo":
        return await download(url, await resolve(url), settings, form={"q": query})
    headers, params = {"Accept": "application/json"}, {"q": query}
    if settings.search == "searxng":
        params["format"] = "json"
    else:
        key = os.environ.get(settings.search_key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ToolError("unsupported", f"The user must put a key in {settings.search_key_env}.")
        headers["X-Subscription-Token"] = key
    return await download(url.copy_merge_params(params), await resolve(url), settings, headers)


def _hit(result: dict[str, Any], snippet: str) -> WebResult:
    def plain(key: str) -> str:
        import html

        return html.unescape(re.sub("</?strong>", "", result.get(key) or ""))

    return WebResult(plain("title"), str(result["url"]), plain(snippet))


def _from_duckduckgo(page: Download) -> list[WebResult] | None:
    soup = parse_html(page.body, page.charset)
    hits = []
    for result in soup.select(".result:not(.result--ad)"):
        if link := result.select_one("a.result__a[href]"):
            href = str(link["href"])
            target = parse_qs(href.partition("?")[2]).get("uddg", [href])[0]  # Behind a redirect.
            snippet = result.select_one(".result__snippet")
            hits.append(WebResult(link.get_text(), target, snippet.get_text() if snippet else ""))
    return hits if hits or soup.select_one(".no-results, .result--no-result") else None
