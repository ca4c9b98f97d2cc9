"""A permission request or a form that waits for the user, and its answer in ACP."""

from dataclasses import dataclass, field
from typing import Self

import anyio

from acp_server.acp.rpc import Json
from acp_server.core.effects import Change
from acp_server.core.text import inert
from acp_server.terminal.conversation import changes_in, texts_in, unfenced

_LETTERS = {"allow_once": "y", "allow_always": "a", "reject_once": "n"}


@dataclass(frozen=True)
class AnswerChoice:
    """One option of a question."""

    id: str
    label: str
    letter: str = ""  # Only the first option of each kind has one.


@dataclass(eq=False)
class Asked:
    """A question from the daemon that waits for the user's answer."""

    title: str
    choices: list[AnswerChoice]
    words: list[str]  # Markdown.
    command: str = ""
    changes: tuple[Change, ...] = ()
    is_form: bool = False
    result: Json = field(default_factory=dict)
    answered: anyio.Event = field(default_factory=anyio.Event)

    @classmethod
    def permission(cls, params: Json) -> Self:
        call, letters = params["toolCall"], dict(_LETTERS)
        choices = [
            AnswerChoice(option["optionId"], option["name"], letters.pop(option["kind"], ""))
            for option in params["options"]
        ]
        command = call.get("rawInput", {}).get("command", "")
        words = [text for text in texts_in(call) if unfenced(text) != inert(command)]
        title = "Run this command?" if call["title"] == inert(command) else call["title"]
        if place := (params.get("_meta") or {}).get("acp-agent/position"):
            title = f"{place['number']} of {place['total']} · {title}"
        return cls(title, choices, words, command, changes_in(call))

    @classmethod
    def form(cls, params: Json) -> Self:
        labels = params["requestedSchema"]["properties"].get("choice", {}).get("enum", [])
        choices = [AnswerChoice(label, label) for label in labels]
        return cls("A question for you", choices, [params["message"]], is_form=True)

    def with_letter(self, letter: str) -> AnswerChoice | None:
        return next((choice for choice in self.choices if choice.letter == letter), None)

    def choose(self, choice: AnswerChoice, amended: str | None = None, feedback: str = "") -> None:
        if self.is_form:
            return self._settle({"action": "accept", "content": {"choice": choice.id}})
        meta = {} if amended is None else {"acp-agent/amended": amended}
        meta |= {"acp-agent/feedback": feedback} if feedback else {}
        outcome = {"outcome": "selected", "optionId": choice.id}
        return self._settle({"outcome": outcome, "_meta": meta})

    def reply(self, words: str) -> None:
        """Answer with typed words: a form's answer, or the reason for rejecting a permission
        request.
        """
        if reject := self.with_letter("n"):
            self.choose(reject, feedback=words)
        elif words:
            self._settle({"action": "accept", "content": {"answer": words}})
        else:
            self._settle({"action": "decline"})

    def dismiss(self) -> None:
        self._settle(
            {"action": "cancel"} if self.is_form else {"outcome": {"outcome": "cancelled"}}
        )

    def _settle(self, result: Json) -> None:
        self.result = self.result or result
        self.answered.set()
