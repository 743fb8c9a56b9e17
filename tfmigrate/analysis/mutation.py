"""Whether a variable keeps one value, so that code may read it earlier or later than it does."""

from __future__ import annotations

import ast

from tfmigrate.analysis.flow import reaching
from tfmigrate.analysis.project import module_of
from tfmigrate.analysis.scopes import owner
from tfmigrate.analysis.tree import call_of, function_of, loops_around, parent
from tfmigrate.analysis.values import stores


def may_change(node: ast.Name | ast.Attribute) -> bool:
    """Whether a variable or attribute is bound more than once, or its value is changed in place."""
    module = module_of(node)
    if isinstance(node, ast.Name):
        bound = [binding.node for binding in reaching(node)]
        uses: list[ast.expr] = [name for name in module.nodes(ast.Name) if name.id == node.id]
        uses = [use for use in uses if owner(node.id, use) is owner(node.id, node)]
    else:
        uses = list(module.attributes_named(node.attr))
        bound = stores(node) or [use for use in uses if isinstance(vars(use)["ctx"], ast.Store)]
        setters = [function_of(store) for store in bound if isinstance(store, ast.Attribute)]
        if any(setter and getattr(setter, "name", "") != "__init__" for setter in setters):
            return True
    return len(bound) > 1 or any(map(loops_around, bound)) or any(map(is_changed_in_place, uses))


_MUTATORS = frozenset(
    {"append", "extend", "insert", "pop", "remove", "clear", "update", "sort", "reverse", "fill", "add", "setdefault"}
)


def is_changed_in_place(use: ast.expr) -> bool:
    """`use[i] = ...`, `use.append(...)` and the like."""
    above = parent(use)
    if isinstance(above, ast.Subscript) and above.value is use:
        return not isinstance(above.ctx, ast.Load) or is_changed_in_place(above)
    return isinstance(above, ast.Attribute) and above.attr in _MUTATORS and call_of(above) is not None
