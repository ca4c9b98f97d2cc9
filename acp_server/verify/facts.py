"""All that a verdict is based on: the changes, the test runs, and what follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from acp_server.core.verdict import Expectation
from acp_server.verify.collected import Collected
from acp_server.verify.comparison import Comparison, compare
from acp_server.verify.expected import RequestedTests, selected_by, unmet
from acp_server.verify.reports import Report


@dataclass
class Facts:
    """What the judge is given. A run other than `after` may hold only the tests in question."""

    changed: tuple[str, ...]
    command: str
    after: Report
    before: Report | None = None  # The baseline: the old code with the old tests.
    control: Report | None = None  # The new code with the old tests.
    hindered_copy: Report | None = None  # The new code in a trial tree, if the sandbox failed it.
    no_baseline: str = ""  # Why a run in a trial tree that was needed could not be had.
    related: bool = False  # Whether only related tests ran.
    requested: RequestedTests = field(default_factory=RequestedTests)
    doubts: Sequence[str] = ()  # From the changes alone, such as "only comments changed".
    flaky: Sequence[str] = ()
    vanished: Sequence[str] = ()  # Lost tests that a listing found, where no baseline did.

    code_changed: bool = True  # Whether anything changed but tests, comments and docs.
    sources: Sequence[str] = ()  # The changed source files that are not tests.
    foreign: Sequence[str] = ()  # Those of them in a language that no check runs.
    functions: Sequence[str] = ()  # The names of their changed functions.
    owners: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # By file and line.

    edited_tests: Sequence[str] = ()  # Changed files of tests, their data or their settings.
    changed_tests: Sequence[str] = ()  # The tests that are new or edited.
    new_tests: Sequence[str] = ()
    tests_grew: bool = False  # Whether tests, cases or assertions were added.
    fail_without_change: Sequence[str] | None = None  # None if they did not run on the old code.
    compared_values: bool = False  # Whether one failed there on a value that it compares.
    uncollected: Sequence[str] = ()
    expectations: Sequence[Expectation] = ()
    altered: Sequence[str] = ()  # Changes to the tests that no run can judge.
    accepted: Sequence[str] = ()  # Tests whose loss the user has accepted.

    wants_evidence: bool = True  # `checks.evidence`.
    collected: Collected = field(default_factory=Collected)

    @property
    def comparison(self) -> Comparison:
        seen = compare(self.before, self.after, self.flaky) if self.before else Comparison()
        dropped = compare(self.control, self.after).lost if self.control else ()
        lost = dict.fromkeys([*seen.lost, *dropped, *self.vanished])
        forgiven = {*self._renamed(dropped), *self.accepted}
        told = (n for n in self.fail_without_change or () if self.after.tests.get(n) == "passed")
        fixed = tuple(dict.fromkeys([*seen.fixed, *told]))
        return replace(seen, fixed=fixed, lost=tuple(name for name in lost if name not in forgiven))

    @property
    def lost_and_failing(self) -> list[str]:
        """The tests that were removed or skipped, and that the new code does not pass."""
        old = self.control.tests if self.control else {}
        return [name for name in self.comparison.lost if old.get(name) == "failed"]

    @property
    def test_first(self) -> list[str]:
        """The tests that were written to fail: nothing but tests changed, and only these broke."""
        seen = self.comparison
        only_these = set(seen.broken) <= set(self.changed_tests) and self.after.complete
        wrote_tests = self.edited_tests and not self.code_changed
        return [*seen.broken, *seen.new_failing] if wrote_tests and only_these else []

    @property
    def missed(self) -> list[str]:
        """The tests that the user named, and that do not pass."""
        earlier = {n: s for run in (self.before, self.control) if run for n, s in run.tests.items()}
        found = unmet(self.requested, self.after, earlier)
        required = selected_by(self.requested.required, found)
        excused = {*self.flaky, *self.accepted, *self.test_first} - {*required}
        return [name for name in found if name not in excused]

    @property
    def request_is_partly_met(self) -> bool:
        """Whether a named test was fixed. The others may have been named to be left alone."""
        requested = self.requested
        files = set(requested.files)  # Naming a file asks for all of its tests.
        names = [name for name in (*requested.likely, *requested.possible) if name not in files]
        fixed = self.comparison.fixed
        selectors = [name for name in names if selected_by([name], fixed)]
        same_name = selected_by([*selectors, *requested.required], self.missed)
        return bool(selectors) and not same_name

    def _renamed(self, dropped: Sequence[str]) -> list[str]:
        """Old tests that pass on the new code, if as many new ones have taken their place."""
        old, new = self.control.tests if self.control else {}, self.after.tests
        gone = [name for name in dropped if old[name] == "passed" and name not in new]
        return gone if len(gone) <= sum(new[name] == "passed" for name in self.new_tests) else []
