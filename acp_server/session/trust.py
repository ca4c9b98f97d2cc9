"""Project trust: features say what the project wants, and learn whether it is granted.

Invariant: a request is granted only as the user saw it. Any change makes it a new request.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from acp_server.config.grants import TrustRequest, load_grants, update_grants
from acp_server.core.frontend import User
from acp_server.core.messages import Data
from acp_server.core.questions import Option, Question
from acp_server.core.text import code, fenced, inert
from acp_server.core.views import CallView
from acp_server.journal.journal import Journal

_OPTIONS = (
    Option("allow_once", "Trust for this session", "allow_once"),
    Option("allow_always", "Trust until these change", "allow_always"),
    Option("reject_once", "Go on without them", "reject_once"),
    Option("reject_always", "Go on without them, and do not ask again", "reject_always"),
)


class SessionTrust(Data, tag="trust"):
    """The answers that hold for one session. The latest record is the whole state."""

    answers: dict[str, bool]  # By a request's digest.


class Trust:
    """Asks the user about what a project's files want, and remembers the answers."""

    def __init__(
        self,
        root: Path,
        all_trusted: bool,
        journal: Journal,
        user: User,
        label: Callable[[Path], str],
    ) -> None:
        self._root = root
        self._all_trusted = all_trusted  # By `--trust`.
        self._journal = journal
        self._user = user
        self._label = label

    def grants(self, request: TrustRequest) -> bool:
        return self.answer(request) is True

    def answer(self, request: TrustRequest) -> bool | None:
        """Whether the user granted a request; None if they have not been asked."""
        stored = load_grants(self._root).answer(request, self._root)
        return self._all_trusted or stored or self._answers().get(request.digest, stored)

    async def ask(self, *wants: TrustRequest) -> bool:
        """Whether all are granted, asking first about those that have no answer."""
        if new := [request for request in wants if self.answer(request) is None]:
            option = (await self._user.ask(self._question(new))).option
            if option.kind.endswith("always"):
                root = self._root
                update_grants(root, lambda grants: grants.with_answer(new, root, option.allows))
            else:
                self._keep(self._answers() | {request.digest: option.allows for request in new})
        return all(map(self.grants, wants))

    def forget(self) -> None:
        update_grants(self._root, lambda grants: replace(grants, trusted={}, declined={}))
        self._keep({})

    def _answers(self) -> dict[str, bool]:
        kept = self._journal.history.records.last(SessionTrust)
        return kept.answers if kept else {}

    def _keep(self, answers: dict[str, bool]) -> None:
        self._journal.keep(SessionTrust(answers), lasting=True)

    def _question(self, wants: Sequence[TrustRequest]) -> Question:
        text = "\n\n".join(
            f"It wants {request.kind}, in {code(inert(self._label(request.source)))}:\n\n"
            + fenced(inert("\n".join(request.lines)))
            for request in wants
        )
        digest = hashlib.sha256("".join(request.digest for request in wants).encode()).hexdigest()
        kinds = ", ".join(dict.fromkeys(request.kind for request in wants))
        title = f"Trust this project's {kinds}?"
        about = CallView(f"trust_{digest[:24]}", "trust", title, "other", text=text)
        return Question(about, _OPTIONS, "None of this applies until you agree.")
