"""Who reads what is stored in an attribute of an object or a module."""

from __future__ import annotations

import ast

from tfmigrate.analysis.names import qualified
from tfmigrate.analysis.project import module_of, remembered
from tfmigrate.analysis.scopes import owner
from tfmigrate.analysis.values import may_be_project_object, modules_that_see, stores


@remembered
def attribute_reads(target: ast.Attribute) -> list[ast.Attribute]:
    """The reads, in any file, that may get what is stored in this attribute."""
    sources = {target} if isinstance(target.ctx, ast.Store) else set(stores(target))
    return [read for read in _attribute_loads(target) if sources.intersection(stores(read))]


def doubtful_reads(target: ast.Attribute) -> list[ast.Attribute]:
    """Reads of an attribute of that name on objects of unknown class."""
    return [read for read in _attribute_loads(target) if not stores(read) and may_be_project_object(read.value)]


def _attribute_loads(target: ast.Attribute) -> list[ast.Attribute]:
    found = (read for module in modules_that_see(target, target.attr) for read in module.attributes_named(target.attr))
    return [read for read in found if isinstance(read.ctx, ast.Load) and not qualified(read)]


def reads_in_other_files(target: ast.Name) -> list[ast.expr]:
    """Where other files read a module-level variable."""
    home, module = owner(target.id, target), module_of(target)
    if home is None or home.node is not module.tree:
        return []
    found: list[ast.expr] = []
    for other in modules_that_see(target, target.id):
        if other is not module:
            names = {target.id, *(alias.asname for alias in other.nodes(ast.alias) if alias.name == target.id)}
            reads = [*(name for name in other.nodes(ast.Name) if name.id in names), *other.attributes_named(target.id)]
            found += [read for read in reads if target in stores(read)]
    return found
