"""Stand-ins for the user while a model is downloaded or loaded outside a turn."""

from acp_server.cli.headless.console import Console
from acp_server.core.errors import UsageError
from acp_server.core.events import Event
from acp_server.core.questions import Answer, Question


class Watching:
    """A user at the terminal, who sees progress and can approve a download."""

    def __init__(self, yes: bool = False) -> None:
        self._console = Console("text", yes)

    async def emit(self, event: Event) -> None:
        await self._console.emit(event)

    async def ask(self, question: Question) -> Answer:
        answer = await self._console.ask(question)
        if not isinstance(answer, Answer):
            raise UsageError(f"{question.about.title} needs your approval, but {answer.why}.")
        return answer


class Absent:
    """A user who is never asked, so nothing is downloaded."""

    async def emit(self, event: Event) -> None:
        """Show nothing: problems appear in the report."""

    async def ask(self, question: Question) -> Answer:
        raise UsageError("The built-in engine's model is not downloaded yet.")
