"""What the user picks for one session, such as the mode and the model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from acp_server.core.effects import Mode
from acp_server.core.errors import AgentError, UsageError
from acp_server.core.events import Choice, Selector, SelectorsShown
from acp_server.journal.entries import Picked
from acp_server.journal.journal import Journal
from acp_server.policy.modes import MODES, stricter
from acp_server.session.asker import Asker
from acp_server.session.model_choice import SessionModel
from acp_server.session.project import Project

# A provider's list of models may be missing or behind, so any name is taken.
_OPEN_ENDED = ("model",)


# Gives a selector as it stands now, or None while it does not apply.
SelectorSource = Callable[[], Selector | None]


class Options:
    """Holds the mode, the model and the other choices that the editor shows as selectors."""

    def __init__(
        self,
        journal: Journal,
        user: Asker,
        project: Project,
        model: SessionModel,
        subagent_modes: tuple[Mode, Callable[[], Mode]] | None = None,
    ) -> None:
        """`subagent_modes` are a subagent's own mode and its parent's. The stricter one holds."""
        self._journal = journal
        self._user = user
        self._project = project
        self._model = model
        self._subagent_modes = subagent_modes
        self.feature_selectors: Sequence[SelectorSource] = ()

    def mode(self) -> Mode:
        """The mode that holds now, which a read-only turn makes `plan`."""
        turn = self._journal.history.turn
        if turn.running and turn.goal.read_only:
            return "plan"
        if self._subagent_modes:
            own, parents = self._subagent_modes
            return stricter(own, parents())
        return self._picked_mode()

    async def reload_settings(self) -> None:
        """Read the settings again, and tell the editor if that changes the mode."""
        mode = self._picked_mode()
        await self._project.reload_settings()
        if self._wanted_mode() != self._picked_mode():
            await self._user.warn_once(f"{self._why_not_full()} The mode is `ask`.")
        if self._picked_mode() != mode:  # As when the project has just been trusted.
            await self.show()

    async def list_models(self) -> None:
        """Ask the server for its models, and show the selectors."""
        with suppress(AgentError):  # The first prompt meets the same error, and reports it.
            await self._model.list_from_server()
            await self.show()

    def picked(self, option: str) -> str | None:
        return self._journal.history.picked.get(option)

    def selectors(self) -> tuple[Selector, ...]:
        sources = (self._mode_selector, self._model.selector, *self.feature_selectors)
        return tuple(filter(None, (source() for source in sources)))

    def selector(self, option: str) -> Selector:
        for selector in self.selectors():
            if selector.id == option:
                return selector
        raise UsageError(f"This session has no option {option!r}.")

    async def pick(self, option: str, value: str) -> None:
        if (option, value) == ("mode", "full") and self._project.locks.no_full_mode:
            raise UsageError(self._why_not_full())
        if option not in _OPEN_ENDED or not value:
            values = [choice.value for choice in self.selector(option).choices]
            if value not in values:
                raise UsageError(f"There is no {option} {value!r}. Pick from {', '.join(values)}.")
        self._journal.append(Picked(option, value))
        await self.show()

    async def show(self) -> None:
        await self._user.emit(SelectorsShown(self.selectors()))

    def _picked_mode(self) -> Mode:
        return mode if (mode := self._wanted_mode()) in self._modes() else "ask"

    def _modes(self) -> list[Mode]:
        return [mode for mode in MODES if mode != "full" or not self._project.locks.no_full_mode]

    def _why_not_full(self) -> str:
        return f"`full` mode is turned off in {self._project.locks.no_full_mode}."

    def _wanted_mode(self) -> Mode:
        return cast(Mode, self.picked("mode") or self._project.settings.mode)

    def _mode_selector(self) -> Selector:
        choices = tuple(Choice(mode, MODES[mode]) for mode in self._modes())
        return Selector("mode", "Mode", "mode", self._picked_mode(), choices)
