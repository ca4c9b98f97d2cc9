"""Puts a whole definition into a file, beside another or in place of one, and exports it."""

import re

from acp_server.source import syntax, tables
from acp_server.source.definitions import Definition, definitions_in


def inserted(source: str, new: Definition, after: Definition | None, indent: str = "") -> str:
    """Add `new` below `after`, or at the end of the file."""
    lines = source.rstrip("\n").split("\n") if source.strip() else []
    at = after.last if after else len(lines)
    gap = 2 if new.language == "python" and not indent else 1
    if after and after.kind == new.kind == "value":
        gap = 0
    lines[at:at] = [*[""] * (gap if lines else 0), *_placed(new, indent, source)]
    return "\n".join(lines) + "\n"


def in_class(source: str, new: Definition, home: Definition, members: list[Definition]) -> str:
    """Add a method after the last member of a class."""
    if members:
        return inserted(source, new, members[-1], members[-1].indent)
    indent = home.indent + (_step(source) or "    ")
    if new.language == "python":
        return inserted(source, new, home, indent)
    body = "\n".join(_placed(new, indent.removeprefix(home.indent), source))
    return replaced(source, home, f"{home.text.rstrip('};').rstrip()}\n{body}\n}}")


def replaced(source: str, old: Definition, text: str) -> str:
    lines = source.split("\n")
    lines[old.first - 1 : old.last] = [x and old.indent + x for x in text.split("\n")]
    return "\n".join(lines)


def exported(source: str, new: Definition, sibling: Definition) -> str:
    """Export a new definition of the module in the way that its sibling is exported, if it is."""
    own = definitions_in(new.path, source)
    if new.language == "python":
        listing = next((each for each in own if each.title == "__all__"), None)
        if not listing or new.name.startswith("_"):
            return source
        quote = "'" if "'" in listing.text else '"'
        longer = tables.merged(listing, f"[{quote}{new.name}{quote}]", "")
        # One that is computed has no entries to join.
        return replaced(source, listing, longer) if longer.startswith("__all__") else source
    placed = next((each for each in own if each.title == new.name), None)
    if new.language == "go" or not placed or placed.text.startswith("export"):
        return source
    if dotted := re.match(r"([\w$.]+)\.[\w$]+ = ", sibling.text):  # As in `api.parse = function`.
        line = f"{dotted[1]}.{new.name} = {new.name}{';' * sibling.text.endswith(';')}"
        return replaced(source, placed, f"{placed.text}\n{line}")
    if re.search(r"^export\b", source, re.M):
        return replaced(source, placed, f"export {placed.text}")
    if found := list(re.finditer(r"^((?:module\.)?exports)\.\w+ = \w+(;?)$", source, re.M)):
        holder, semicolon = found[-1].groups()
        line = f"\n{holder}.{new.name} = {new.name}{semicolon}"
        hoisted = "function" in placed.header or found[-1].start() > source.find(placed.text)
        at = found[-1].end() if hoisted else len(source.rstrip("\n"))
        return source[:at] + line + source[at:]
    listed = rf"^(module\.exports = \{{[^}}]*?)(\n\s*|)\b({re.escape(sibling.name)})\b(?=\s*[,}}])"
    return re.sub(listed, lambda m: f"{m[0]},{m[2] or ' '}{new.name}", source, count=1, flags=re.M)


def _placed(new: Definition, indent: str, source: str) -> list[str]:
    """The definition's lines, with the file's step of indentation. Strings stay as they are."""
    ours, theirs = _step(source), _step(new.text)
    nodes = syntax.walk(syntax.parse(new.language, new.text).root_node)
    strings = (n for n in nodes if n.type in ("string", "template_string", "raw_string_literal"))
    values = (n for n in strings if not n.parent or n.parent.type != "expression_statement")
    inside = {row for n in values for row in range(n.start_point[0] + 1, n.end_point[0] + 1)}
    lines = []
    for row, line in enumerate(new.text.split("\n")):
        if row not in inside:
            depth = len(line) - len(line.lstrip())
            steps, rest = divmod(depth, len(theirs)) if ours and theirs else (0, 0)
            margin = ours * steps + " " * rest if ours and theirs else line[:depth]
            line = line.strip() and indent + margin + line.strip()
        lines.append(line)
    return lines


def _step(source: str) -> str:
    """One step of a text's indentation: that of the first line that lies inside a block."""
    found = re.search(r"^[^\s#/*].*[:{]\n+([ \t]+)\S", source, re.M)
    return found[1] if found else ""
