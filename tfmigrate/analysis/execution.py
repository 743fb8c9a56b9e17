"""Which code may run during a piece of code, and which code always runs."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tfmigrate.analysis.names import called
from tfmigrate.analysis.project import remembered
from tfmigrate.analysis.tree import (
    Comprehension,
    Function,
    Loop,
    ancestors,
    find,
    function_of,
    is_within,
    loops_around,
    walk,
)
from tfmigrate.analysis.values import callees, callers


@remembered
def calls_during(node: ast.AST) -> list[ast.Call]:
    """The calls in `node`, and in every project function that those may reach."""
    if isinstance(node, Function):
        calls = find(node, ast.Call)
    else:
        calls = [] if isinstance(node, ast.ClassDef) else _calls_outside_definitions(node)
    entered = {node}
    for call in calls:
        for function in [] if called(call) else callees(call):
            if function not in entered:
                entered.add(function)
                calls += find(function, ast.Call)
    return calls


def calls_in_statement(statement: ast.stmt) -> list[ast.Call]:
    """As `calls_during`, but a `def` only defines."""
    return [] if isinstance(statement, Function) else calls_during(statement)


def _calls_outside_definitions(node: ast.AST) -> list[ast.Call]:
    own = list(walk(node, into_functions=False))
    in_lambdas = [call for inner in own if isinstance(inner, ast.Lambda) for call in find(inner, ast.Call)]
    return [inner for inner in own if isinstance(inner, ast.Call)] + in_lambdas


@remembered
def functions_during(node: ast.AST) -> set[ast.AST]:
    return {function for call in calls_during(node) if not called(call) for function in callees(call)}


def may_run_during(node: ast.AST, region: Iterable[ast.AST]) -> bool:
    """Whether `node` is in one of these statements, or in a function that they may call."""
    around = {node, *ancestors(node)}
    return any(
        not isinstance(part, Function) and (part in around or not around.isdisjoint(functions_during(part)))
        for part in region
    )


def sites_leading_to(function: Function) -> list[ast.Call]:
    """The calls of the function, those of the functions that make these calls, and so on."""
    sites: list[ast.Call] = []
    functions = [function]
    for current in functions:
        for call in callers(current).calls:
            sites.append(call)
            if (above := function_of(call)) and above not in functions:
                functions.append(above)
    return sites


def calling_loops(function: Function) -> list[Loop | Comprehension]:
    """The loops that call the function, directly or through others."""
    return [loop for call in sites_leading_to(function) for loop in loops_around(call)]


def common_ancestor(one: ast.AST, other: ast.AST) -> ast.AST:
    return next(above for above in ancestors(one) if is_within(other, above))


def is_unconditional(node: ast.AST, within: ast.AST | None = None) -> bool:
    """Whether only `with` and `try` bodies lie between `node` and `within` (by default, its function or module)."""
    for above in ancestors(node):
        if above is within or isinstance(above, Function):
            break
        if isinstance(above, ast.If | ast.IfExp | ast.While):
            if not is_within(node, above.test):
                return False
        elif isinstance(above, Loop | Comprehension | ast.ExceptHandler | ast.Match | ast.BoolOp):
            return False
    return True
