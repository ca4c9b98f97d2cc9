"""Measures Ruby's coverage by lines, with `ruby_probe` in every Ruby process."""

from collections import defaultdict

from acp_server.verify.evidence.coverage.meter import (
    Meter,
    Reading,
    by_lines,
    probe_file,
    records,
    to_workspace,
)
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners.base import helper


class RubyMeter(Meter):
    """Sees a file when Ruby compiles it, so a cache of compiled files is switched off."""

    def setup(self, suite: Suite) -> str:
        return (
            'mkdir "$ACP_TMP/ruby"\n'
            + probe_file("ruby_probe.rb", "ruby/probe.rb")
            + helper("ruby/targets", "\n".join(target.name for target in self.targets))
            + f'printf %s {to_workspace(suite)} > "$ACP_TMP/ruby/root"\n'
            + 'export DISABLE_BOOTSNAP_COMPILE_CACHE=1 RUBYOPT="$RUBYOPT -r$ACP_TMP/ruby/probe.rb"'
        )

    def read(self, report: Report) -> Reading:
        lines: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for words in map(str.split, records(report, "ruby")):
            lines[tuple(words[:2])].update(int(word) for word in words[2:] if word.isdecimal())
        reading = Reading()
        for index, target in enumerate(self.targets):
            if code := lines["code", str(index)]:
                ran = {line: line in lines["ran", str(index)] for line in code}
                reading.reached[target.name] = by_lines(target.points, ran)
            elif ("testing",) in lines:
                reading.reached[target.name] = dict.fromkeys(target.points, False)
        return reading
