"""Rules, in Claude Code's syntax: `Tool` or `Tool(specifier)`."""

import re
import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from acp_server.config.spelling import nearest
from acp_server.core.effects import Effect, Fetch, Read, Run, Start, Write
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.git import writes_repository
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.wrappers import spellings, within

Action = Literal["allow", "ask", "deny"]

# Our tools under Claude Code's names. Bash, Read and Edit also cover any tool with that effect.
_TOOLS = {
    "Bash": ("shell",),
    "Read": ("read_file", "grep", "list_files", "outline", "find_definition", "find_references"),
    "Edit": ("edit_file", "write_file", "apply_patch"),
    "Write": ("write_file", "apply_patch"),
    "MultiEdit": ("edit_file", "apply_patch"),
    "Grep": ("grep",),
    "Glob": ("list_files",),
    "LS": ("list_files",),
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "Agent": ("subagent",),
    "Task": ("subagent",),
    "Skill": ("skill",),
    "TodoWrite": ("todo",),
    "AskUserQuestion": ("ask_user",),
}
# With a specifier, these are other spellings.
_SPELLED = {"shell": "Bash", "read_file": "Read", "web_fetch": "WebFetch"}
_SPELLED |= dict.fromkeys(_TOOLS["Edit"], "Edit")
# Claude Code ignores a path rule on these. One that restricts is honoured here.
_RESTRICTS_AS = dict.fromkeys(("Write", "MultiEdit", "NotebookEdit"), "Edit")
_RESTRICTS_AS |= dict.fromkeys(("Grep", "Glob", "LS", "NotebookRead", *_TOOLS["Read"]), "Read")
_OF_THE_SANDBOX = ("Unsandboxed", "Git", "Network")
_BY_LOWER_CASE = {name.lower(): name for name in (*_TOOLS, *_OF_THE_SANDBOX) if name != "Task"}
# Ours that Claude Code has no name for, and its own that we lack: a rule for one is no mistake.
_OTHER_TOOLS = """task remember search_history find_tools checks merge NotebookEdit NotebookRead
    BashOutput KillBash KillShell TaskOutput TaskStop TaskCreate TaskGet TaskList TaskUpdate
    EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree SlashCommand PowerShell Monitor
    ToolSearch MCPSearch ListMcpResourcesTool ReadMcpResourceTool CronCreate CronDelete CronList
    run_checks SendMessage TeamCreate TeamDelete TodoRead LSP""".split()  # noqa: SIM905
_KNOWN = {*_BY_LOWER_CASE.values(), *_TOOLS, *_OTHER_TOOLS}.union(*_TOOLS.values())
_TAKE_NO_SPECIFIER = ("WebSearch", "TodoWrite", "AskUserQuestion", "web_search", "todo", "remember")
_QUOTED = lazy_pattern(r"""["'`“‘]([^"'`]+)["'`”’]""")  # noqa: RUF001
_SYNTAX = lazy_pattern(r"([\w*.:-]+)\s*(?:\((.*)\))?", re.DOTALL)
# In one name of a path. The time to match grows by a power with each.
MOST_STARS = 5


class TurnRules(Data, tag="turn_rules"):
    """Rules that hold until the turn ends, such as a skill's. Keep one in the journal."""

    source: str
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Rule(Data):
    """One parsed permission rule, and the file that it came from."""

    text: str
    action: Action
    source: str
    tool: str
    specifier: str | None  # None: every use of the tool.
    root: Path  # Where `x` and `./x` are.
    anchor: Path  # Where `/x` is.

    def __str__(self) -> str:
        return f"the {self.action} rule {self.text} in {self.source}"

    def names(self, tool: str) -> bool:
        if self.tool.startswith("mcp__") and self.tool.count("__") == 1:
            return fnmatchcase(tool, f"{self.tool}__*")
        return tool in _TOOLS.get(self.tool, ()) or fnmatchcase(tool, self.tool)

    @property
    def is_exact(self) -> bool:
        return self.specifier is not None and len(_pieces(self.specifier)) == 1

    def matches_command(self, text: str) -> bool:
        if self.specifier is None:
            return True
        pattern = re.sub(r":\*$", " *", self.specifier)
        bare = pattern.endswith(" *") and _fits(_pieces(pattern[:-2]), text)
        return bare or _fits(_pieces(pattern), text)

    def matches_path(self, path: Path | str) -> bool:
        if self.specifier is None:
            return True
        restricts = self.action != "allow"
        return _path_test(self.specifier, self.root, self.anchor, restricts)(str(path))

    def matches_url(self, url: str) -> bool:
        wanted = (self.specifier or "*").removeprefix("domain:").strip().lower().rstrip(".")
        return fnmatchcase(host_of(url), wanted)


def parse_rule(text: str, action: Action, source: str, root: Path, anchor: Path) -> Rule:
    """Parse one rule. Raises `ValueError`, with the cause."""
    found = _SYNTAX.fullmatch(text.strip())
    if not found:
        raise ValueError("write it as Tool or Tool(specifier)")
    tool, specifier = found[1], found[2] and found[2].strip()
    if specifier == "":
        raise ValueError("its parentheses are empty")
    tool = _BY_LOWER_CASE.get(tool.lower(), tool)
    if tool not in _KNOWN and "*" not in tool and not tool.startswith("mcp__"):
        hint = f" (did you mean {meant}?)" if (meant := _meant(tool)) else ""
        raise ValueError(f"there is no tool {tool}{hint}")
    if specifier and (quoted := _QUOTED.fullmatch(specifier)):
        # An allow rule for a command may be the exact text, quotes and all.
        specifier = specifier if action == "allow" and tool not in ("Read", "Edit") else quoted[1]
    if specifier:
        tool = _SPELLED.get(tool, tool)
        tool = tool if action == "allow" else _RESTRICTS_AS.get(tool, tool)
    if specifier and tool in ("Bash", "Unsandboxed"):  # As pasted from a web page.
        specifier = re.sub(r"[^\S \t\n]", " ", specifier)
    if specifier == "*" and tool not in ("Read", "Edit", *_RESTRICTS_AS):
        specifier = None
    if specifier and tool == "WebFetch" and not re.fullmatch(r"domain:\s*[^/\s]+", specifier):
        raise ValueError("write it as WebFetch(domain:example.com)")
    if specifier and tool.startswith("mcp__"):
        raise ValueError("a rule for an MCP tool takes no specifier")
    if specifier and tool in _TAKE_NO_SPECIFIER:
        raise ValueError(f"a rule for {tool} takes no specifier")
    rule = Rule(text.strip(), action, source, tool, specifier, root, anchor)
    if tool in ("Read", "Edit"):
        rule.matches_path(root)  # A bad pattern is reported now, not in the middle of a call.
    return rule


def stand_ins(broken: str, alone: bool) -> list[str]:
    """The ask rules that replace deny or ask rules which cannot be read.

    `alone`: the text is one rule, whose start may still tell its tool.
    """
    start = re.match(r"\s*([\w*-]+)", broken)
    name = start[1] if start and alone else ""
    if tool := name if name.startswith("mcp__") else _meant(name):
        return [_SPELLED.get(tool) or _RESTRICTS_AS.get(tool, tool)]
    if name == broken.strip():
        return []  # It is like none of ours, so it is another agent's tool.
    reads = ["Read"] if re.search(r"(?i)read|grep|glob", broken) else []
    return ["Bash", "Edit", "WebFetch", "WebSearch", "mcp__*", *reads]


def _meant(name: str) -> str | None:
    """The tool that a name is, or is a slip for."""
    if name.lower().startswith("mcp"):
        return "mcp__*"
    return _BY_LOWER_CASE.get(name.lower()) or nearest(name, sorted(_KNOWN, reverse=True), 0.74)


def rule_matches(text: str, tool: str, effects: Sequence[Effect], root: Path) -> bool:
    """Whether any part of a call falls under the rule, read as widely as a deny rule is."""
    try:
        rule = parse_rule(text, "deny", "", root, root)
    except ValueError:
        return False
    return touches(rule, tool, None) or any(touches(rule, tool, effect) for effect in effects)


def touches(rule: Rule, tool: str, effect: Effect | None, outside: bool = False) -> bool:
    """Whether a rule covers this tool or effect. With `outside`, Unsandboxed counts as Bash."""
    if rule.specifier is None and rule.names(tool):
        return True
    match effect:
        case Read() if rule.tool == "Read":
            return any(map(rule.matches_path, effect.names))
        case Write() if rule.tool == "Edit":
            return any(map(rule.matches_path, effect.names))
        case Fetch(url) if rule.tool == "WebFetch" and tool != "web_search":
            return rule.matches_url(url)
        case Run(command) if rule.tool == "Bash" or (outside and rule.tool == "Unsandboxed"):
            return any(map(rule.matches_command, command_spellings(command)))
        case Run(command) if rule.tool == "Git":
            return writes_repository(command)
        case Start(names) if rule.names(tool):
            return any(map(rule.matches_command, names)) or (rule.specifier or "").lower() in names
    return False


@lru_cache(maxsize=8)
def command_spellings(command: str) -> frozenset[str]:
    found = {command.strip()}
    for part in analyse(command).commands:
        found.add(" ".join([*part.assignments, *(word.source for word in part.words)]))
        found.update(*map(spellings, within(part)))
    return frozenset(found)


def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".").encode("idna").decode().lower()
    except ValueError:
        return ""


def exact_command(text: str) -> str:
    return text.replace("*", r"\*")


def exact_path(path: Path, root: Path) -> str:
    """A specifier for this path alone."""
    name = path.relative_to(root) if root in path.parents else path
    return "/" + re.sub(r"\s$", r"[\g<0>]", re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(name)))


def _pieces(pattern: str) -> list[str]:
    return [piece.replace(r"\*", "*") for piece in re.split(r"(?<!\\)\*", pattern)]


def _fits(pieces: Sequence[str], text: str) -> bool:
    """Whether the text has the pieces in order, with anything between them.

    A regex could take exponential time.
    """
    if len(pieces) == 1:
        return text == pieces[0]
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.startswith(pieces[0]) and text[position:].endswith(pieces[-1])


def path_base(specifier: str, root: Path, anchor: Path) -> tuple[Path, str]:
    """The folder where a path rule's pattern starts, and the pattern below it."""
    for prefix, base in (("//", Path("/")), ("~/", Path.home()), ("/", anchor)):
        if f"{specifier}/".startswith(prefix):
            root, specifier = base, "/" + specifier[len(prefix) :]
            break
    while up := re.match(r"/?\.\.(/|$)", specifier):
        root, specifier = root.parent, "/" + specifier[up.end() :]
    return root, "**" if specifier in ("/", ".", "./") else specifier


@lru_cache(maxsize=2048)
def _path_test(specifier: str, root: Path, anchor: Path, restricts: bool) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    base, pattern = path_base(specifier, root, anchor)
    if any(len(re.findall(r"(?<!\\)\*+", name)) > MOST_STARS for name in pattern.split("/")):
        raise ValueError(f"it has more than {MOST_STARS} wildcards in one name")
    pattern = re.sub(r"^\./", "" if restricts else "/", pattern)
    if restricts and re.fullmatch(r"[^/]+/\*\*", pattern):
        pattern = f"**/{pattern}"
    fold = str.lower if restricts and sys.platform == "darwin" else str
    try:
        spec = GitIgnoreSpec.from_lines([fold(re.sub(r"^[!#]", r"\\\g<0>", pattern))])
    except re.error as error:
        raise ValueError(f"its pattern has a {error.msg}") from error
    prefixes = [fold(str(each).rstrip("/") + "/") for each in {base, base.resolve()}]
    # `secrets/**` also covers the folder itself, which a search or a listing names.
    endings = ("", "/") if restricts or pattern.endswith("**") else ("",)

    def test(path: str) -> bool:
        names = (fold(path)[len(each) :] for each in prefixes if fold(path).startswith(each))
        return any(spec.match_file(name + ending) for name in names if name for ending in endings)

    return test
