"""Parses the forms in which different model families write a tool call."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.models.text_calls.loose_json import Unreadable, read_value

# How a call can begin, without white space. These are markup that prose has no use for.
TAGS = (
    "<tool_call>",
    "<|tool_call>",
    "<function=",
    "<function_calls>",
    "<invokename=",
    "<\uff5cDSML\uff5c",
    "<|python_tag|>",
    "<|start|>assistant",
    "<|channel|>commentary",
    "[TOOL_CALLS]",
    "```tool_code",
    "```tool_call",
)
_DSML = "(?:\uff5cDSML\uff5c)?"
_NAME = r"(?P<name>[\w.:-]+)"
_OPENING = lazy_pattern(
    rf"(\s*(<\|?tool_call>|<{_DSML}(tool|function)_calls>|<\|python_tag\|>|\[TOOL_CALLS\]|```\w*))*\s*"
)
_CLOSING = lazy_pattern(
    rf"(\s*(</tool_call>|<tool_call\|>|</function>|</{_DSML}(tool|function)_calls>"
    r"|<\|(call|end|eom_id|eot_id|im_end)\|>|;|```(?![\w`])))*"
)
_NAME_KEYS = ("name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_PYTHON_TOKEN = lazy_pattern(
    r'''"""(?:[^\\]|\\.)*?"""|'{3}(?:[^\\]|\\.)*?'{3}|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[][()]''',
    re.DOTALL,
)


class WrittenCall(Data):
    """A call as the model wrote it. `arguments` is invalid JSON if they could not be read."""

    name: str
    arguments: str

    @classmethod
    def of(cls, name: str, arguments: Any) -> "WrittenCall":
        is_text = isinstance(arguments, str)
        return cls(name, arguments if is_text else json.dumps(arguments, ensure_ascii=False))


Read: TypeAlias = tuple[list[WrittenCall], int]  # Some calls, and where they end.


def read_calls(text: str, at: int) -> Read | None:
    """The calls that start here, with the markup around them."""
    start = _end_of(_OPENING, text, at)
    for head, read in _FORMS:
        if found := head.match(text, start):
            with suppress(Unreadable):
                calls, end = read(text, found)
                return calls, _end_of(_CLOSING, text, end)
            named = found if "name" in head.groupindex else _JSON_NAME.search(text, start)
            # The model hears that its call is broken, if there is no doubt that it is one.
            return ([WrittenCall(named["name"], f"?{text[at:]}")], len(text)) if named else None
    return None


def is_broken(call: WrittenCall) -> bool:
    return call.arguments.startswith("?")


def _objects(text: str, head: re.Match[str]) -> Read:
    value, end = read_value(text, head.start())
    return [_from_object(each) for each in (value if isinstance(value, list) else [value])], end


def _from_object(value: Any) -> WrittenCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    fields = dict(value) if isinstance(value, dict) else {}
    name = next((fields.pop(key) for key in _NAME_KEYS if key in fields), None)
    # With a description it is a tool's definition, not a call.
    if not isinstance(name, str) or "description" in fields:
        raise Unreadable
    beside = {key: value for key, value in fields.items() if key not in ("id", "type")}
    return WrittenCall.of(
        name, next((fields[key] for key in _ARGUMENT_KEYS if key in fields), beside)
    )


def _named_object(text: str, head: re.Match[str]) -> Read:
    arguments, end = read_value(text, head.end())
    return [WrittenCall.of(head["name"], arguments)], end


def _elements(parameter: str, closer: str) -> Callable[[str, re.Match[str]], Read]:
    """Build a reader for arguments that are written as tagged elements.

    Values in these forms have no type. They stay text until the tool's schema says more.
    """
    one, last = re.compile(rf"\s*{parameter}", re.DOTALL), re.compile(rf"\s*{closer}")

    def read(text: str, head: re.Match[str]) -> Read:
        arguments, at = {}, head.end()
        while found := one.match(text, at):
            arguments[found["key"]], at = found["value"], found.end()
        if not (end := last.match(text, at)):
            raise Unreadable
        return [WrittenCall.of(head["name"], arguments)], end.end()

    return read


def _python(text: str, head: re.Match[str]) -> Read:
    depth = 0
    for token in _PYTHON_TOKEN.finditer(text, head.start()):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth == 0:
            with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(text[head.start() : token.end()], mode="eval").body
                calls = tree.elts if isinstance(tree, ast.List) else [tree]
                return list(map(_from_python, calls)), token.end()
            break
    raise Unreadable


def _from_python(node: ast.expr) -> WrittenCall:
    match node:
        case ast.Call(func=ast.Name("print"), args=[inner]):
            return _from_python(inner)
        case ast.Call(func=function, args=[], keywords=keywords):
            name = ast.unparse(function).removesuffix(".call")
            return WrittenCall.of(
                name, {each.arg: ast.literal_eval(each.value) for each in keywords}
            )
    raise Unreadable


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


_JSON_NAME = lazy_pattern(rf"""["']name["']\s*:\s*["']{_NAME}""")
_QWEN = _elements(
    r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?"
    r"(</parameter>(?=\s*(<parameter=|</function>|</tool_call>))|(?<=\n)(?=<parameter=|</function>))",
    "(</function>|</tool_call>)",
)
_GLM = _elements(
    r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"
    r"(?=\s*(<arg_key>|</tool_call>))",
    "</tool_call>",
)
_INVOKE = _elements(
    rf'<{_DSML}parameter name="(?P<key>[^"]+)"[^>]*>(?P<value>.*?)</{_DSML}parameter>'
    rf"(?=\s*(<{_DSML}parameter |</{_DSML}invoke>))",
    f"</{_DSML}invoke>",
)
_HARMONY = r"<\|(start\|>assistant|channel\|>)[^\n{]*?to=" + _NAME + r"[^\n{]*?<\|message\|>"
_FORMS = [
    (lazy_pattern(head), read)
    for head, read in (
        (r"(\[\s*)?\{", _objects),  # Hermes, Qwen, SmolLM2, Mistral Nemo, Llama
        (rf"<function={_NAME}>\s*(?=\{{)", _named_object),  # Llama
        (rf"<function={_NAME}>", _QWEN),
        (rf'<{_DSML}invoke name="{_NAME}">', _INVOKE),  # DeepSeek
        (_HARMONY, _named_object),  # gpt-oss
        (rf"call:{_NAME}(?=\{{)", _named_object),  # Gemma 4
        (rf"{_NAME}(\[CALL_ID\]\w*)?\[ARGS\]", _named_object),  # Mistral
        (rf"{_NAME}(?=\s*(<arg_key>|</tool_call>))", _GLM),
        (rf"\[?(print\()?{_NAME}\(", _python),  # Llama, Gemma 3
    )
]
