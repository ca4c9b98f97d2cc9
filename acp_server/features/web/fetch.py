"""The web_fetch tool."""

from collections.abc import Callable
from typing import Annotated

import httpx
from anyio.to_thread import run_sync
from msgspec import Meta
from msgspec.structs import replace

from acp_server.config.settings import WebSettings
from acp_server.core.effects import Fetch
from acp_server.core.errors import Refused, ToolError
from acp_server.core.messages import Data
from acp_server.core.questions import Question
from acp_server.core.text import one_line
from acp_server.features.web.addresses import is_listed, is_private, resolve, web_url
from acp_server.features.web.download import Download, download
from acp_server.features.web.readable import readable
from acp_server.policy.decisions import Allow, Policy
from acp_server.tools.call import Call
from acp_server.tools.excerpts import NOTE_ROOM
from acp_server.tools.read_file import attachable_image
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MOST_REDIRECTS = 10


class FetchArguments(Data):
    """Fetch a web page by its URL, as readable text."""

    url: str
    offset: Annotated[int, Meta(description="First character")] = 0


class _Redirected(FetchArguments):
    redirects: int = 0


class WebFetch(Tool[FetchArguments]):
    """Fetches a URL and returns it as readable text or an image."""

    name = "web_fetch"
    arguments = FetchArguments
    kind = "fetch"
    parallel = True
    on_demand = True
    timeout = None  # It may wait for the user.

    def __init__(self, settings: Callable[[], WebSettings], policy: Callable[[], Policy]) -> None:
        self._settings = settings
        self._policy = policy

    def _named(self, url: str) -> bool:
        """Whether an allow rule names this URL's host."""
        decision = self._policy().decide(self.name, Fetch(url))
        return isinstance(decision, Allow) and decision.named

    def intent(self, args: FetchArguments, workspace: Workspace) -> Intent:
        url = str(web_url(args.url))
        return Intent(f"Fetch {url}", (Fetch(url),))

    async def run(self, args: FetchArguments, call: Call) -> Output:
        url = web_url(args.url)
        addresses = await resolve(url)
        await self._clear_private(call, url, addresses)
        for redirects in range(getattr(args, "redirects", 0) + 1, MOST_REDIRECTS + 2):
            page = await download(url, addresses, self._settings())
            if page.redirect is None:
                return await run_sync(_shown, page, str(url), args.offset, call.room)
            target = _target(url, page.redirect)
            if target.netloc != url.netloc and redirects <= MOST_REDIRECTS:
                return await self._follow(call, _Redirected(str(target), args.offset, redirects))
            url = target
        raise ToolError("failed", f"{args.url} redirects more than {MOST_REDIRECTS} times.")

    async def _follow(self, call: Call, args: _Redirected) -> Output:
        """Follow a redirect to another host as a new call, so rules, hooks and the user see it."""
        result = await call.runtime.perform(self, args, f"{call.id}r")
        text = f"[Redirected to {one_line(args.url, 100)}]\n{result.text}"
        if result.status == "denied" or result.status == "rejected":
            raise Refused(result.status, text)
        return Output(text, failed=result.status != "ok", images=result.images)

    async def _clear_private(self, call: Call, url: httpx.URL, addresses: list[str]) -> None:
        """Ask before fetching a private address, in any mode: a page may mislead the model."""
        private = next(filter(is_private, addresses), None)
        if not private or is_listed(url, self._settings().private_hosts) or self._named(str(url)):
            return
        # A user who has just allowed a URL that is plainly local has answered this same question.
        plain = url.host in (private, "localhost")
        view = call.view if plain else replace(call.view, title=f"{call.view.title} ({private})")
        reason = f"{private} is a private address. `web.private_hosts` can allow it permanently."
        answer = await call.user.ask(Question(view, reason=reason))
        if not answer.option.allows:
            said = f" They said: {answer.feedback}" if answer.feedback else ""
            raise Refused("rejected", f"The user rejected fetching from a private address.{said}")


def _target(url: httpx.URL, location: str) -> httpx.URL:
    try:
        return web_url(str(url.join(location)))
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError("failed", f"{url} redirects to an invalid URL.") from error


def _shown(page: Download, url: str, offset: int, room: int) -> Output:
    failed = page.status >= 400
    if not page.cut and (image := attachable_image(page.body)):
        return Output(f"HTTP {page.status}. The image is attached.", failed, images=(image,))
    text = readable(page, url)
    if failed:
        return Output(f"HTTP {page.status} from {url}\n{text[:500]}".strip(), failed=True)
    start = max(offset, 0)
    if start and start >= len(text):
        raise ToolError("bad_arguments", f"The page ends at character {len(text)}.")
    end = start + room - NOTE_ROOM
    if end < len(text):
        note = f"\n[Characters {start}-{end} of {len(text)}. For more, use offset={end}.]"
    else:
        note = f"\n[Only the first {len(page.body):,} bytes were downloaded.]" if page.cut else ""
    return Output(text[start:end] + note or "[The page has no text. It may need JavaScript.]")
