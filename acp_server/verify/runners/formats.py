"""Reads the reports that test runners write: our probes' JSON lines, JUnit XML, TRX and TAP."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from acp_server.verify.reports import Report, Result, Status, Suite, report_of, worst_of_each
from acp_server.verify.runners.base import json_lines
from acp_server.verify.runners.tap import read_tap

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_TRX_STATUSES: dict[str, Status] = {"Passed": "passed", "NotExecuted": "skipped"}


def read_reports(suite: Suite, reports: Iterable[str]) -> Report:
    """Read report files of any format. The run is complete if there are some, and each one is."""
    found = [_read(suite, text.lstrip("\ufeff \r\n")) for text in reports]
    results = [result for each, _ in found for result in each]
    return report_of(results, complete=bool(found) and all(ended for _, ended in found))


def _read(suite: Suite, text: str) -> tuple[list[Result], bool]:
    if text.startswith("{"):
        return _probed(suite, text)
    if not text.startswith("<"):
        return read_tap(text)
    from xml.etree import ElementTree

    with suppress(ElementTree.ParseError):
        top = ElementTree.fromstring(text)
        return [*_junit(suite, top), *_trx(top)], True
    return [], False


def _probed(suite: Suite, text: str) -> tuple[list[Result], bool]:
    """Read a probe's lines. Python's give a `name`, and may give several results for one test."""
    lines = list(json_lines(text))
    parts = (
        Result(suite.name_of(line["name"]), line["status"], line.get("detail", ""))
        for line in lines
        if "name" in line
    )
    whole = [
        Result(_joined(_file(suite, line["file"]), *line["titles"]), line["status"], line["detail"])
        for line in lines
        if "titles" in line
    ]
    started, ended = (sum(word in line for line in lines) for word in ("start", "end"))
    return worst_of_each(parts) + whole, ended >= max(1, started)


def _file(suite: Suite, file: str) -> str:
    return suite.name_of(file) if file else ""


def _joined(*parts: str) -> str:
    return "::".join(filter(None, parts))


def _junit(suite: Suite, top: "Element") -> Iterator[Result]:
    for case in top.iter("testcase"):
        problems = [*case.findall("failure"), *case.findall("error")]
        skipped = case.find("skipped") is not None
        status: Status = "failed" if problems else "skipped" if skipped else "passed"
        detail = "\n".join(each.text or each.get("message", "") for each in problems)
        yield Result(_junit_name(suite, case), status, detail)


def _junit_name(suite: Suite, case: "Element") -> str:
    file, group, name = (case.get(key, "") for key in ("file", "classname", "name"))
    module = file.removesuffix(".py").replace("/", ".")
    if file and not group and name == module:
        return suite.name_of(file)
    if file and f"{group}.".startswith(f"{module}."):
        return _joined(suite.name_of(file), *group.removeprefix(module).split("."), name)
    if re.fullmatch(r"[^/].*\.[cm]?[jt]sx?", file) and group != file:
        return _joined(suite.name_of(file), group, name)
    return _joined(group or file, name)


def _trx(top: "Element") -> Iterator[Result]:
    """Read the format of `dotnet test`."""
    for test in top.iterfind("{*}Results/{*}UnitTestResult"):
        status = _TRX_STATUSES.get(test.get("outcome", ""), "failed")
        detail = "\n".join(each.text or "" for each in test.iterfind(".//{*}ErrorInfo/*"))
        name = re.sub(r"^([\w.+]+)\.(?=\w+(\(|$))", r"\1::", test.get("testName", ""))
        yield Result(name, status, detail)
