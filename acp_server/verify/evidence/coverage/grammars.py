"""Says which syntax nodes are statements, functions and branches, for each measured language."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Grammar:
    """The types of a language's nodes, by what they mean for coverage."""

    blocks: frozenset[str]  # Their children are statements.
    functions: frozenset[str]
    branches: frozenset[str]  # Like a function's head, one has run once its body is entered.
    types: frozenset[str]  # They are no part of what runs.
    inert: re.Pattern[str]  # The start of a statement that cannot run, or does nothing.
    runs_at_top: bool = True  # Whether what stands outside functions can be seen to run.


def _each(names: str) -> frozenset[str]:
    return frozenset(names.split())


GRAMMARS = {
    "python": Grammar(
        blocks=_each("module block"),
        functions=_each("function_definition"),
        branches=_each("except_clause except_group_clause else_clause finally_clause case_clause"),
        types=_each("type type_parameter"),
        inert=re.compile(r"(global|nonlocal|from __future__)\b|type \w+ *[=\[]"),
    ),
    "javascript": Grammar(
        blocks=_each("program statement_block switch_case switch_default"),
        functions=_each(
            "function_declaration function_expression arrow_function method_definition"
            " generator_function generator_function_declaration"
        ),
        branches=_each("switch_case switch_default catch_clause finally_clause"),
        types=_each(
            "type_annotation type_parameters type_arguments type_predicate_annotation"
            " accessibility_modifier implements_clause method_signature abstract_method_signature"
            " function_signature"
        ),
        inert=re.compile(
            r"""import[\s{*"']|export\s*(type\s*)?[{*]|["']use \w+["']|#!|;|(let|var) [\w$, ]+;"""
            r"|(export\s+)?(default\s+)?(declare|interface|type|const enum)\s+[\w$]"
        ),
    ),
    "go": Grammar(
        blocks=_each("source_file block statement_list"),
        functions=_each("function_declaration method_declaration func_literal"),
        branches=_each("expression_case type_case communication_case default_case"),
        types=frozenset(),
        inert=re.compile(r"(type|const)\b"),
        runs_at_top=False,
    ),
    "ruby": Grammar(
        blocks=_each("program body_statement block_body then else do begin ensure"),
        functions=_each("method singleton_method"),
        branches=_each("rescue when in_clause else ensure"),
        types=frozenset(),
        inert=re.compile(r"__END__"),
    ),
    "c": Grammar(
        blocks=_each("translation_unit compound_statement case_statement"),
        functions=_each("function_definition"),
        branches=_each("case_statement catch_clause"),
        types=frozenset(),
        inert=re.compile(r"(typedef|using|static_assert)\b|;"),
        runs_at_top=False,
    ),
}
