"""Turns a model's sample into the files as they would be, with their imports. All of it is pure."""

import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.text import fenced
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.features.led.showing import filled, left_out
from acp_server.source import imports, inserting, splicing, syntax, tables
from acp_server.source.definitions import Definition, definitions_in
from acp_server.source.functions import functions_in
from acp_server.source.names import undefined_names
from acp_server.source.splicing import NO_CODE, UNCHANGED, UNPARSED, Dropped
from acp_server.source.syntax_errors import added_error

Files = dict[str, str]


class Assembled(Data):
    """The files as one sample would leave them."""

    reply: str
    files: Files
    written: tuple[tuple[str, str], ...]  # The path and title of each definition that it wrote.

    @property
    def key(self) -> object:
        """The same for samples that differ only in comments, quotes and blank lines."""
        code = (re.sub(r"\s*(#|//) .*|;$", "", text, flags=re.M) for text in self.files.values())
        return tuple(re.sub(r"\n+", "\n", text).replace("'", '"') for text in code)


def assemble(job: Job, index: Index, reply: str) -> Assembled | Dropped:
    code = textwrap.dedent("\n".join(splicing.closed_blocks(reply)) or reply)
    offered = _offered(job, code)
    if job.kind == "change":
        files = _changed(job, index, offered)
    elif job.kind == "test":
        files = _with_tests(job, index, code, offered)
    elif job.about:
        files = _with_addition(job, index, offered)
    else:
        files = {job.path: _new_file(job, index, code)} if offered else NO_CODE
    if files == NO_CODE and syntax.parse(job.language, code).root_node.has_error:
        return UNPARSED
    if isinstance(files, Dropped):
        return files
    for path, text in files.items():
        before = index.texts.get(path)
        if added_error(path, before or "", text):
            return UNPARSED
        if isinstance(whole := _with_imports(path, text, code, index), Dropped):
            return whole
        if invented := _invented_member(job, index, before or "", whole):
            return Dropped(f"used `{invented}`, which is not defined")
        files[path] = whole
    written = (
        (path, each.title)
        for path, text in files.items()
        for each in definitions_in(path, text)
        if each.kind != "class" and each.text not in {d.text for d in index.of(path)}
    )
    return Assembled(reply, files, tuple(w for w in written if w[1] != "__all__"))


def _invented_member(job: Job, index: Index, before: str, after: str) -> str:
    """A member of `self` or `this` that only the sample knows, and that it never sets."""
    owner = job.owner or (job.about[0].owner if job.about and job.kind == "change" else "")
    if not owner or not (line := index.lineage(owner)):
        return ""
    text = "\n".join(each.text for each in line)
    named = {each.name for each in line} | {"class", "object", "export", "default", "extends"}
    has_other_base = any({*re.findall(r"[\w$]+", each.header)} - named for each in line)
    is_dynamic = re.search(r"(get|set|has)attr|__dict__|prototype|assign\(", text + after)
    if has_other_base or is_dynamic or line[0].path != job.path:
        return ""
    known = {*re.findall(r"[\w$]+", text), *re.findall(r"\.([\w$]+)", before), job.name}
    known |= {each.name for each in definitions_in(job.path, after)}
    targets = " ".join(re.findall(r"^[^=\n(]*=(?!=)", after, re.MULTILINE))
    known |= {*re.findall(r"[\w$]+", targets), "toString", "hasOwnProperty", "valueOf"}
    known |= {each.name for each in index.definitions if each.owner}  # A subclass may have it.
    used = re.finditer(r"\b(?:self|this)\.(?!__\w+__|constructor)([\w$]+)", after)
    return next((found[0] for found in used if found[1] not in known), "")


def _offered(job: Job, code: str) -> list[Definition]:
    """The definitions in a sample. A method of JavaScript parses only inside a class."""
    in_class = job.owner or any(each.owner for each in job.about)
    if job.language not in ("python", "go") and in_class and job.kind != "test":
        wrapped = f"class _ {{\n{code}\n}}"
        if not syntax.parse(job.language, wrapped).root_node.has_error:
            return [replace(d, owner="") for d in definitions_in(job.path, wrapped)[1:]]
    return definitions_in(job.path, code)


def _changed(job: Job, index: Index, offered: Sequence[Definition]) -> Files | Dropped:
    files: Files = {}
    fate = NO_CODE
    for target in job.about:
        source = files.get(target.path, index.texts[target.path])
        old = Index({target.path: source}).find(target.path, target.title)
        for new in (each for each in offered if old and each.name == target.name):
            assert old
            result = _with_version(source, old, new, job.request)
            if isinstance(result, str):
                files[target.path] = _with_helpers(result, old, new, offered)
                break
            if (fate := result) == UNPARSED:
                return fate
    return files or fate


def _with_version(source: str, old: Definition, new: Definition, request: str) -> str | Dropped:
    if old.kind != "function":
        text = tables.merged(old, new.text, request) if old.kind == "value" else new.text
        if old.text.startswith("export ") and not text.startswith("export "):
            text = f"export {text}"
        same = text.split() in (old.text.split(), old.code.split())
        return UNCHANGED if same else inserting.replaced(source, old, text)
    inside = (f for f in functions_in(old.path, source) if old.first <= f.first <= old.last)
    unseen = {old.first + row for row in left_out(old, request)}
    if unseen and (whole := filled(old, request, new.text)):
        new, unseen = replace(new, text=whole), set()
    result = splicing.with_function(source, next(inside), fenced(new.text), unseen)
    text = source if isinstance(result, Dropped) else result.source
    decorators = [x for x in re.findall(r"^@.*", new.text, re.M) if x not in old.text]
    if decorators and (result == UNCHANGED or not isinstance(result, Dropped)):
        lines = text.split("\n")
        lines[old.first - 1 : old.first - 1] = [old.indent + each for each in decorators]
        return "\n".join(lines)
    return result if isinstance(result, Dropped) else text


def _with_addition(job: Job, index: Index, offered: Sequence[Definition]) -> Files | Dropped:
    source = index.texts[job.path]
    siblings = [each for each in index.of(job.path) if each.owner == job.owner]
    fresh = [d for d in offered if d.name not in {job.owner, *(each.name for each in siblings)}]
    wanted = (d for d in fresh if d.name == job.name or (not job.name and d.kind != "value"))
    if not (new := next(wanted, None)):
        return NO_CODE
    home = job.about[0]
    if not job.owner:
        functions = [each for each in siblings if each.kind != "value"]
        after = home if home.kind != "value" or not functions else functions[-1]
        source = inserting.inserted(source, new, after, after.indent)
        source = inserting.exported(source, new, after) if job.exported else source
    elif job.language == "go":
        source = inserting.inserted(source, new, siblings[-1] if siblings else home)
    else:
        source = inserting.in_class(source, new, home, siblings)
    placed = replace(new, path=job.path, owner=job.owner)
    files = {job.path: _with_helpers(source, placed, new, offered)}
    return files | (_in_packages(placed, job, index) if job.exported and not job.owner else {})


def _in_packages(new: Definition, job: Job, index: Index) -> Files:
    """Have a package offer a new function, if it offers the function's neighbour or is asked to.

    The import follows one from the same module, which is known to work at that place.
    """
    files: Files = {}
    if new.language != "python" or new.name.startswith("_"):
        return files
    module = PurePosixPath(job.path).with_suffix("")
    for folder in module.parents:
        path = str(folder / "__init__.py")
        source, inner = index.texts.get(path, ""), ".".join(module.relative_to(folder).parts)
        same = re.compile(
            rf"from ((?:[\w.]*{re.escape(folder.name)})?\.{re.escape(inner)}) import "
        )
        found = [
            (text, last, match[1])
            for text, _, last in imports.imports_in("python", source)
            if (match := same.match(text))
        ]
        offered = set(re.findall(r"\w+", " ".join(text for text, _, _ in found)))
        wanted = job.about[0].name in offered or f"{folder.name}.{new.name}" in job.request
        is_taken = any(d.title == new.name and d.path != job.path for d in index.definitions)
        if found and wanted and not is_taken and not re.search(rf"\b{new.name}\b", source):
            (text, last, origin), lines = found[-1], source.split("\n")
            alias = f" as {new.name}" * bool(re.search(r"\b(\w+) as \1\b", text))
            lines.insert(last, f"from {origin} import {new.name}{alias}")
            files[path] = inserting.exported("\n".join(lines), new, new)
    return files


def _with_helpers(
    source: str, user: Definition, new: Definition, offered: Sequence[Definition]
) -> str:
    """Add the sample's other definitions that `new`, now in the file as `user`, relies on."""
    for helper in offered:
        present = definitions_in(user.path, source)
        used = re.search(rf"(\.?)(?<![\w$]){re.escape(helper.name)}\b", new.code)
        if not used or helper.kind == "class" or any(d.name == helper.name for d in present):
            continue
        title = user.title if used[1] or not user.owner else user.owner
        if after := next((each for each in present if each.title == title), None):
            source = inserting.inserted(source, helper, after, after.indent)
    return source


def _with_tests(
    job: Job, index: Index, code: str, offered: Sequence[Definition]
) -> Files | Dropped:
    source = index.texts.get(job.path, "")
    if job.language not in ("python", "go"):
        rows = {n for _, a, b in imports.imports_in(job.language, code) for n in range(a, b + 1)}
        body = "\n".join(x for n, x in enumerate(code.split("\n"), 1) if n not in rows).strip()
        return {job.path: f"{source.rstrip()}\n\n{body}\n".lstrip()} if body else NO_CODE
    if not source and job.language == "go":
        source = _package_clause(job.path, index)
    taken = {each.name for each in index.of(job.path)}
    tests = [d for d in offered if d.kind == "function" and d.name.lower().startswith("test")]
    for test in tests:
        while test.name in taken:
            longer = f"{test.name}{'More' if job.language == 'go' else '_more'}"
            test = replace(test, name=longer, text=test.text.replace(test.name, longer, 1))
        taken.add(test.name)
        source = _with_test(job.path, source, test, index)
    return {job.path: source} if tests else NO_CODE


def _with_test(path: str, source: str, test: Definition, index: Index) -> str:
    """Add a test to the file's last test class if there is one, as unittest finds no other."""
    present = definitions_in(path, source)
    tests = [d for d in present if d.kind == "function" and d.name.startswith("test")]
    is_method = "(self" in test.header
    uses_pytest = any("pytest" in text for text in index.texts.values())
    if test.language == "go" or (not is_method and (not tests[-1].owner if tests else uses_pytest)):
        return inserting.inserted(source, test, None)
    method = replace(test, text=test.text.replace(f"{test.name}()", f"{test.name}(self)", 1))
    if members := [each for each in tests if each.owner]:
        return inserting.inserted(source, method, members[-1], members[-1].indent)
    text = f"class Test(unittest.TestCase):\n{textwrap.indent(method.text, '    ')}"
    return inserting.inserted(source, replace(test, text=text), None)


def _new_file(job: Job, index: Index, code: str) -> str:
    if job.language == "go" and not re.search(r"^package ", code, re.M):
        code = f"{_package_clause(job.path, index)}\n{code}"
    return code.strip() + "\n"


def _package_clause(path: str, index: Index) -> str:
    folder = PurePosixPath(path).parent
    beside = (text for name, text in index.texts.items() if PurePosixPath(name).parent == folder)
    clauses = (found for text in beside for found in re.findall(r"^package \w+", text, re.M))
    return next(clauses, f"package {folder.name or 'main'}") + "\n"


def _with_imports(path: str, text: str, code: str, index: Index) -> str | Dropped:
    """Import each name that the sample has left undefined, or drop it for one that is nowhere."""
    language, before = syntax.language_of(path) or "", index.texts.get(path, "")
    for name in sorted(undefined_names(path, text) - undefined_names(path, before)):
        if statement := _import_of(name, path, code, index):
            text = imports.with_import(language, text, statement)
        elif language != "go" and "import *" not in before:  # Go's compiler will say.
            return Dropped(f"used `{name}`, which is not defined")
    return imports.without_unused(text) if language == "go" else text


def _import_of(name: str, path: str, code: str, index: Index) -> str | None:
    language, source = syntax.language_of(path) or "", index.texts.get(path, "")
    family = ("python",) if language == "python" else ("javascript", "typescript", "tsx")
    kin = (text for name, text in index.texts.items() if syntax.language_of(name) in family)
    source = source or next(kin, code)  # A new file imports in the way that its project does.
    own = [
        each
        for each in index.definitions
        if each.title == name and each.path != path and each.language in family
    ]
    if language == "python":
        for module, written in imports.bindings(code).get(name, ()):
            if module.partition(".")[0] in (*sys.stdlib_module_names, "pytest"):
                return written
    if own and language != "go":
        return imports.project_import(own[0], path, source, index.files)
    if name == "pytest" or (standard := imports.standard_import(language, name, source)):
        return "import pytest" if name == "pytest" else standard
    if language == "python":  # A library that the project uses elsewhere.
        texts = (t for p, t in index.texts.items() if p.endswith(".py") and name in t)
        found = (each for text in texts for each in imports.bindings(text).get(name, ()))
        return next((written for module, written in found if not module.startswith(".")), None)
    return None
