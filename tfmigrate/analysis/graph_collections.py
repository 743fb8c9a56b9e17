"""What a program may have put into the graph's collections."""

from __future__ import annotations

import ast

from tfmigrate.analysis.arguments import argument
from tfmigrate.analysis.names import called
from tfmigrate.analysis.programs import loaded_modules
from tfmigrate.analysis.project import code, module_of, remembered
from tfmigrate.analysis.values import modules_that_see
from tfmigrate.tfapi.effects import Effect, function_effects


def collected(at: ast.AST, key: str) -> list[ast.expr | None]:
    """What `add_to_collection` may add under the key that is spelled `key`."""
    adders = [c for m in modules_that_see(at, "add_to_collection") for c in m.calls_named("add_to_collection")]
    return [argument(c, 1, "value") for c in adders if c.args and _same_key(code(c.args[0]), key)]


def _same_key(one: str, other: str) -> bool:
    return one.strip("'\"") == other.strip("'\"") or not (one[0] in "'\"" and other[:1] in "'\"")


@remembered
def updates_in_place(tree: ast.Module) -> bool:
    """With `updates_collections=None`, contrib's batch norm updates its averages whenever its output is computed."""
    return bool(modules_that_see(tree, "updates_collections"))


@remembered
def summaries_near(tree: ast.Module) -> list[ast.Call]:
    modules = dict.fromkeys([*loaded_modules(module_of(tree)), *modules_that_see(tree, "summary")])
    calls = (call for module in modules for call in module.nodes(ast.Call))
    return [call for call in calls if function_effects(called(call) or "") & Effect.SUMMARIZES]
