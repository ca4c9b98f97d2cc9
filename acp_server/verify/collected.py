"""What the collectors in `evidence` hand to the judge, beside the tests' results."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acp_server.core.messages import Data
from acp_server.core.verdict import Lines, Problem


class Coverage(Data):
    """Which of the changed lines ran. Lines that cannot run, such as comments, are in neither."""

    run: int = 0  # How many a passing test ran.
    unrun: tuple[Lines, ...] = ()
    partly: tuple[Lines, ...] = ()  # Those of them in which only part of a line did not run.
    measured: tuple[str, ...] = ()  # The changed source files that these figures are about.
    loaded: tuple[str, ...] = ()  # Those of them in which something ran.
    failing: tuple[str, ...] = ()  # Failing tests that ran a changed function.


class Mutations(Data):
    """How the tests did against wrong versions of the changed lines."""

    tried: int = 0
    survivors: tuple[Problem, ...] = ()


@dataclass
class Collected:
    """All that the collectors found. What was not looked for keeps its default."""

    coverage: Coverage = field(default_factory=Coverage)
    problems: Sequence[Problem] = ()  # All but the survivors of `mutations`.
    unparsed: Sequence[str] = ()  # The places of syntax errors in files that no test loaded.
    mutations: Mutations = field(default_factory=Mutations)
    unchecked: Sequence[str] = ()  # What could not be checked and why, each as a clause.
